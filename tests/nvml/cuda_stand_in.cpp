// Stands in for libcuda.so.1, with one device. As with the real one, a failed kernel shows only
// when somebody asks, and from then on for good.

namespace {

constexpr int assertion_failed = 710;
int launches = 0;
int status = 0;

} // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

void launch_kernel(int is_faulty) {
  ++launches;
  if (is_faulty != 0)
    status = assertion_failed;
}

int cuDeviceGetCount(int* count) {
  *count = 1;
  return 0;
}

int cuDevicePrimaryCtxGetState(int /*device*/, unsigned* /*flags*/, int* is_active) {
  *is_active = launches > 0 ? 1 : 0;
  return 0;
}

int cuDevicePrimaryCtxRetain(void** /*context*/, int /*device*/) {
  return 0;
}

int cuCtxPushCurrent_v2(void* /*context*/) {
  return 0;
}

int cuCtxSynchronize() {
  return status;
}

int cuStreamQuery(void* /*stream*/) {
  return status;
}

int cuGetErrorString(int /*status*/, const char** text) {
  *text = "device-side assert triggered";
  return 0;
}
}
// NOLINTEND(readability-identifier-naming)
