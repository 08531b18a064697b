#include "apps/roost/text/text.hpp"

#include "actors/formats/unicode.hpp"

#include <fmt/format.h>

#include <system_error>

namespace roost::cli {
namespace {

using formats::character_boundary;

std::string escaped(std::string_view text, std::string_view line_break) {
  std::string out;
  for (const auto& each : formats::characters_of(text))
    if (each.bytes == "\n")
      out += line_break;
    else if (each.bytes == "\t")
      out += "\\t";
    else if (each.code && !each.is_control())
      out += each.bytes;
    else
      for (const char byte : each.bytes)
        out += fmt::format("\\x{:02x}", static_cast<unsigned char>(byte));
  return out;
}

std::string shortened(std::string_view text, std::size_t bytes_max, std::string_view line_break) {
  if (text.size() <= bytes_max)
    return escaped(text, line_break);
  return escaped(text.substr(0, character_boundary(text, bytes_max / 2)), line_break) + "..." +
         escaped(text.substr(character_boundary(text, text.size() - bytes_max / 2)), line_break);
}

} // namespace

std::string printable(std::string_view text, std::size_t bytes_max) {
  return shortened(text, bytes_max, "\\n");
}

std::string printable_lines(std::string_view text, std::size_t bytes_max, std::string_view indent) {
  return shortened(text, bytes_max, fmt::format("\n{}", indent));
}

std::string system_reason(int code) {
  return std::generic_category().message(code);
}

} // namespace roost::cli
