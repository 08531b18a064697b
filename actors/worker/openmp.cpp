#include "actors/worker/openmp.hpp"

#include <algorithm>
#include <array>
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace roost {

namespace {

/// A loaded copy of GNU OpenMP, and the layout of its thread-local variables.
struct openmp_runtime {
  std::string path;
  std::size_t tls_module = 0;
  std::size_t tls_zeros_begin = 0; ///< From here to the end they start as zeros, the pool's too.
  std::size_t tls_end = 0;
};

bool is_forked_child = false;
/// What the child of this thread's fork must clear, to forget the pools that could not be ended.
thread_local std::vector<std::span<std::byte>> to_clear_in_child;

/// There may be several: a Python wheel brings its own, under a name such as libgomp-e985bcbb.so.1.
std::vector<openmp_runtime> loaded_openmp_runtimes() {
  std::vector<openmp_runtime> all;
  ::dl_iterate_phdr(
      [](dl_phdr_info* library, std::size_t, void* found) {
        const std::string_view path = library->dlpi_name;
        if (!path.substr(path.rfind('/') + 1).starts_with("libgomp"))
          return 0;
        openmp_runtime one{.path = std::string{path}, .tls_module = library->dlpi_tls_modid};
        for (const auto& segment : std::span{library->dlpi_phdr, library->dlpi_phnum})
          if (segment.p_type == PT_TLS) {
            one.tls_zeros_begin = segment.p_filesz;
            one.tls_end = segment.p_memsz;
          }
        static_cast<std::vector<openmp_runtime>*>(found)->push_back(std::move(one));
        return 0;
      },
      &all);
  return all;
}

/// The calling thread's copy of the runtime's variables that start as zeros.
std::span<std::byte> zeroed_thread_locals(const openmp_runtime& runtime) {
  // The loader's `dlpi_tls_data` is null for a library like this one, which has static TLS.
  void* locate = ::dlsym(RTLD_DEFAULT, "__tls_get_addr");
  if (locate == nullptr || runtime.tls_module == 0)
    return {};
  std::array<std::size_t, 2> module_and_offset{runtime.tls_module, 0};
  auto* start = reinterpret_cast<std::byte* (*)(void*)>(locate)(module_and_offset.data());
  return std::span{start, runtime.tls_end}.subspan(runtime.tls_zeros_begin);
}

void end_openmp_pools() {
  constexpr int omp_pause_soft = 1;
  to_clear_in_child.clear();
  for (const auto& each : loaded_openmp_runtimes())
    if (void* runtime = ::dlopen(each.path.c_str(), RTLD_LAZY | RTLD_NOLOAD)) {
      if (void* pause = ::dlsym(runtime, "omp_pause_resource_all"))
        reinterpret_cast<int (*)(int)>(pause)(omp_pause_soft);
      else // It is older than GCC 9, like the one in scikit-learn 1.7.
        to_clear_in_child.push_back(zeroed_thread_locals(each));
      ::dlclose(runtime);
    }
}

} // namespace

void end_openmp_pools_before_forks() {
  ::pthread_atfork(
      [] {
        // In a child, the loader's locks may be held by threads that are gone.
        if (!is_forked_child)
          end_openmp_pools();
      },
      nullptr,
      [] {
        if (!is_forked_child)
          for (const auto variables : to_clear_in_child)
            std::ranges::fill(variables, std::byte{});
        is_forked_child = true;
      });
}

} // namespace roost
