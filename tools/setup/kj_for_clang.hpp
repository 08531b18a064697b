#pragma once

// Cap'n Proto 0.9 relies on reversed comparisons that Clang, following a later correction of C++20,
// does not consider. With these declarations clang-tidy can parse its headers.
namespace kj {
class StringPtr; // NOLINT(readability-identifier-naming)
bool operator==(const char* a, const StringPtr& b);
bool operator!=(const char* a, const StringPtr& b);
} // namespace kj
