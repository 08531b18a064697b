#pragma once

#include <source_location>
#include <string>
#include <string_view>
#include <vector>

/// A fuzzer is one source that defines `seeds` and `examine`.
namespace roost::fuzz {

/// Sound inputs, from which the search starts.
std::vector<std::string> seeds();
/// Feeds the parser. A crash, a leak, a hang and an exception that leaves this are all findings.
void examine(std::string_view input);

/// So is a condition that does not hold.
void require(bool condition, std::source_location where = std::source_location::current());

/// By its path from the project's root.
std::string project_file(const std::string& path);
/// The path of a file that holds the bytes until the next call.
std::string as_file(std::string_view bytes);

} // namespace roost::fuzz
