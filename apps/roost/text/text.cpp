#include "apps/roost/text/text.hpp"

#include <fmt/core.h>

#include <system_error>

namespace roost::cli {
namespace {

bool is_continuation(char byte) {
  return (static_cast<unsigned char>(byte) & 0xC0U) == 0x80U;
}

bool is_control(std::string_view character) {
  const auto first = static_cast<unsigned char>(character[0]);
  return first < 0x20 || first == 0x7F ||
         (first == 0xC2 && static_cast<unsigned char>(character[1]) < 0xA0);
}

std::string escaped(std::string_view text, std::string_view line_break) {
  std::string out;
  while (!text.empty()) {
    const auto [found, size] = scan_utf8(text);
    const auto character = text.substr(0, size);
    text.remove_prefix(size);
    if (character == "\n")
      out += line_break;
    else if (character == "\t")
      out += "\\t";
    else if (found == utf8_start::state::valid && !is_control(character))
      out += character;
    else
      for (const char byte : character)
        out += fmt::format("\\x{:02x}", static_cast<unsigned char>(byte));
  }
  return out;
}

std::size_t character_boundary(std::string_view text, std::size_t at) {
  for (int step = 0; step < 3 && at < text.size() && is_continuation(text[at]); ++step)
    ++at;
  return at;
}

std::string shortened(std::string_view text, std::size_t bytes_max, std::string_view line_break) {
  if (text.size() <= bytes_max)
    return escaped(text, line_break);
  return escaped(text.substr(0, character_boundary(text, bytes_max / 2)), line_break) + "..." +
         escaped(text.substr(character_boundary(text, text.size() - bytes_max / 2)), line_break);
}

} // namespace

utf8_start scan_utf8(std::string_view bytes) {
  using enum utf8_start::state;
  const auto first = static_cast<unsigned char>(bytes[0]);
  if (first < 0x80)
    return {valid, 1};
  if (first < 0xC2 || first > 0xF4)
    return {invalid, 1};
  const std::size_t size = 2U + (first >= 0xE0 ? 1U : 0U) + (first >= 0xF0 ? 1U : 0U);

  // The second byte's range rules out overlong forms, surrogates and all past U+10FFFF.
  unsigned low = 0x80;
  unsigned high = 0xBF;
  if (first == 0xE0)
    low = 0xA0;
  else if (first == 0xED)
    high = 0x9F;
  else if (first == 0xF0)
    low = 0x90;
  else if (first == 0xF4)
    high = 0x8F;

  for (std::size_t at = 1; at < size; ++at, low = 0x80, high = 0xBF) {
    if (at == bytes.size())
      return {cut_short, at};
    const auto byte = static_cast<unsigned char>(bytes[at]);
    if (byte < low || byte > high)
      return {invalid, at};
  }
  return {valid, size};
}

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
