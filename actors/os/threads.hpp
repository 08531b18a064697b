#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include <sys/types.h>

namespace roost::os {

/// The kernel's number for the calling thread.
pid_t thread_id();

/// Names the calling thread, and those that it starts, as Roost's own.
void mark_broker_thread();

/// Whether no thread of the program can wake unless another thread wakes it: each waits for a lock
/// or a condition without a time limit, or is one of `event_loops` and has nothing to listen to.
/// Roost's own threads and the `ignored` ones do not count.
///
/// If so, it gives how often the threads have gone to sleep. Threads are looked at one by one, so
/// only two equal answers show that all have slept in between.
std::optional<std::uint64_t> count_sleeps_if_idle(std::span<const pid_t> ignored,
                                                  std::span<const pid_t> event_loops);

/// Whether a signal or a debugger has stopped the process.
bool is_stopped(pid_t process);
/// Whether the process has ended, or the kernel has begun to end it.
bool is_exiting(pid_t process);
/// Whether all its threads have ended, and its parent has yet to reap it.
bool is_zombie(pid_t process);

} // namespace roost::os
