#include "actors/os/cuda.hpp"

#include <cstdlib>
#include <dlfcn.h>
#include <memory>

namespace roost::os {

namespace {

// These have the values of their counterparts in cuda.h.
constexpr int cuda_success = 0;
constexpr int cuda_not_found = 500;
constexpr int cuda_not_ready = 600;

template <class... Args>
int call_cuda(void* driver, const char* name, Args... args) {
  auto* function = ::dlsym(driver, name);
  return function != nullptr ? reinterpret_cast<int (*)(Args...)>(function)(args...)
                             : cuda_not_found;
}

/// Libraries share one context on each device, which CUDA calls the primary one.
int status_of_device(void* driver, int index, bool waits) {
  int device = 0;
  unsigned flags = 0;
  int is_active = 0;
  call_cuda(driver, "cuDeviceGet", &device, index);
  call_cuda(driver, "cuDevicePrimaryCtxGetState", device, &flags, &is_active);
  if (is_active == 0)
    return cuda_success;
  void* context = nullptr;
  int status = call_cuda(driver, "cuDevicePrimaryCtxRetain", &context, device);
  if (status != cuda_success)
    return status;
  status = call_cuda(driver, "cuCtxPushCurrent_v2", context);
  if (status == cuda_success) {
    status = waits ? call_cuda(driver, "cuCtxSynchronize")
                   : call_cuda(driver, "cuStreamQuery", static_cast<void*>(nullptr));
    call_cuda(driver, "cuCtxPopCurrent_v2", &context);
  }
  call_cuda(driver, "cuDevicePrimaryCtxRelease_v2", device);
  return status;
}

bool is_given_gpus() {
  const char* devices = std::getenv("CUDA_VISIBLE_DEVICES");
  return devices != nullptr && *devices != '\0';
}

} // namespace

cuda_kernels::cuda_kernels() : sees_gpus_{is_given_gpus()} {}

cuda_kernels::state cuda_kernels::ask(bool waits) {
  const std::unique_ptr<void, int (*)(void*)> driver{
      ::dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD), &::dlclose};
  state found;
  int count = 0;
  if (driver)
    call_cuda(driver.get(), "cuDeviceGetCount", &count);
  for (int index = 0; index < count && found.failure.empty(); ++index) {
    const int status = status_of_device(driver.get(), index, waits);
    if (status == cuda_not_ready) {
      found.are_running = true;
    } else if (status != cuda_success) {
      const char* text = nullptr;
      call_cuda(driver.get(), "cuGetErrorString", status, &text);
      found.failure = text != nullptr ? text : "error " + std::to_string(status);
    }
  }
  return found;
}

} // namespace roost::os
