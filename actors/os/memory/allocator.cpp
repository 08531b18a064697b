#include "actors/os/memory/allocator.hpp"

#include <cstdlib>
#include <malloc.h>
#include <string_view>

namespace roost::os {

void tune_allocator_for_batches() {
  // NOLINTBEGIN(concurrency-mt-unsafe): glibc takes the arena's lock.
  ::mallopt(M_MMAP_THRESHOLD, 8 << 20);
  ::mallopt(M_TRIM_THRESHOLD, 8 << 20);
  ::mallopt(M_TOP_PAD, 2 << 20);
  // Otherwise each helper's thread comes to keep that much in an arena of its own.
  ::mallopt(M_ARENA_MAX, 2);
  // No fast bins: each large request would sweep them, when their blocks have long left the cache.
  ::mallopt(M_MXFAST, 0);
  // NOLINTEND(concurrency-mt-unsafe)
}

void forget_allocator_settings() {
  // NOLINTBEGIN(concurrency-mt-unsafe): it is called before there are threads.
  if (const char* set = std::getenv(allocator_variable);
      set != nullptr && std::string_view{set} == allocator_settings_for_batches)
    ::unsetenv(allocator_variable);
  // NOLINTEND(concurrency-mt-unsafe)
}

void tune_allocator_for_arrays() {
  // NOLINTBEGIN(concurrency-mt-unsafe): as above.
  ::mallopt(M_MMAP_THRESHOLD, 32 << 20);
  ::mallopt(M_TRIM_THRESHOLD, 64 << 20);
  // NOLINTEND(concurrency-mt-unsafe)
}

} // namespace roost::os
