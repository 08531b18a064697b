#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace roost::cli {

/// Takes the pieces of a text that may be too long to hold.
using byte_sink = std::function<void(std::string_view)>;

/// What a run of bytes starts with.
struct utf8_start {
  enum class state : std::uint8_t { valid, invalid, cut_short };
  state found;
  std::size_t size; ///< Of the character; else of the bytes that one U+FFFD stands for.
};

/// `bytes` is not empty.
utf8_start scan_utf8(std::string_view bytes);

/// Someone's text as one line that cannot steer a terminal. Past about `bytes_max` its middle is
/// left out, since paths and messages differ at both ends.
std::string printable(std::string_view text, std::size_t bytes_max = 200);

/// The same with its line breaks, after each of which comes `indent`, so that no line of it can
/// pass for the program's own.
std::string printable_lines(std::string_view text, std::size_t bytes_max,
                            std::string_view indent = "  ");

/// The system's words for an `errno`.
std::string system_reason(int code);

} // namespace roost::cli
