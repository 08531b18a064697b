#pragma once

namespace roost {

/// Has each later fork of this process first end the forking thread's pools of GNU OpenMP threads.
/// A child inherits a pool without its threads, and would wait for them for ever. The parent starts
/// a new pool when it next needs one. LLVM's and Intel's runtimes survive a fork by themselves.
/// An old runtime cannot end its pool, so there the child forgets it instead.
void end_openmp_pools_before_forks();

} // namespace roost
