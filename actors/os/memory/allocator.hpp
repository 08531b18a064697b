#pragma once

namespace roost::os {

/// For a process that runs no user's code and handles messages by the thousand: the allocator keeps
/// a few MiB between batches, which it would otherwise return and fault in again for each.
void tune_allocator_for_batches();

} // namespace roost::os
