#pragma once

#include <span>

namespace roost::bench {

/// The seconds that one TLS 1.3 stream over loopback, with Roost's cipher, takes to carry the
/// bytes. With `keep` they arrive in new memory, as an object must; without, one small buffer is
/// reused.
double time_tls_stream(std::span<const char> bytes, bool keep);

} // namespace roost::bench
