#pragma once

#include "actors/formats/json_writer.hpp"

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace roost::cli {

using formats::byte_sink;

/// Someone's text as one line that cannot steer a terminal. Past about `bytes_max` its middle is
/// left out, since paths and messages differ at both ends.
std::string printable(std::string_view text, std::size_t bytes_max = 200);

/// Like `printable`, but keeps line breaks and puts `indent` after each, so that no line can
/// pass for the program's own.
std::string printable_lines(std::string_view text, std::size_t bytes_max,
                            std::string_view indent = "  ");

/// The system's words for an `errno`.
std::string system_reason(int code);

} // namespace roost::cli
