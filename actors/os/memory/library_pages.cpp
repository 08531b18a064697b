#include "actors/os/memory/library_pages.hpp"

#include "actors/os/memory/shared_memory.hpp"

#include <algorithm>
#include <link.h>
#include <span>
#include <sys/mman.h>

namespace roost::os {

void release_library_pages(std::initializer_list<std::string_view> prefixes) {
  const auto release = [](dl_phdr_info* library, std::size_t, void* wanted) {
    const std::string_view path = library->dlpi_name;
    const auto name = path.substr(path.rfind('/') + 1);
    if (std::ranges::none_of(*static_cast<decltype(prefixes)*>(wanted),
                             [&](auto prefix) { return name.starts_with(prefix); }))
      return 0;
    for (const auto& segment : std::span{library->dlpi_phdr, library->dlpi_phnum}) {
      // Whole pages only: a page at either end may be shared with a segment that has been written.
      const auto page = page_size();
      const auto start = (library->dlpi_addr + segment.p_vaddr + page - 1) / page * page;
      const auto end = (library->dlpi_addr + segment.p_vaddr + segment.p_filesz) / page * page;
      if (segment.p_type == PT_LOAD && (segment.p_flags & PF_W) == 0 && start < end)
        ::madvise(reinterpret_cast<void*>(start), end - start,
                  MADV_DONTNEED); // NOLINT(*-int-to-ptr)
    }
    return 0;
  };
  ::dl_iterate_phdr(release, &prefixes);
}

} // namespace roost::os
