#pragma once

namespace roost::os {

/// Has the allocator keep a few MiB between batches of messages, which it would otherwise return
/// and fault in again for each. For a process that runs no user code and handles messages by the
/// thousand.
void tune_allocator_for_batches();

/// glibc keeps only seven freed blocks of a size at hand, and a batch frees hundreds. It takes
/// another number only from the environment that a process starts with. So add this variable for
/// such a process, unless it is set, and have the process forget it before it starts any other.
inline constexpr const char* allocator_variable = "GLIBC_TUNABLES";
inline constexpr const char* allocator_settings_for_batches = "glibc.malloc.tcache_count=2047";
void forget_allocator_settings();

/// Has the allocator reuse blocks of up to 32 MiB, and keep up to 64 MiB that are free. glibc comes
/// to these settings by itself, but only after a block of that size has been freed.
void tune_allocator_for_arrays();

} // namespace roost::os
