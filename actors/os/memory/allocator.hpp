#pragma once

namespace roost::os {

/// Has the allocator keep a few MiB between batches of messages, which it would otherwise return
/// and fault in again for each. For a process that runs no user code and handles messages by the
/// thousand.
void tune_allocator_for_batches();

} // namespace roost::os
