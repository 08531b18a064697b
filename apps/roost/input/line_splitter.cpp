#include "apps/roost/input/line_splitter.hpp"

#include "apps/roost/text/exit_status.hpp"

#include <fmt/core.h>

#include <utility>

namespace roost::cli {

void line_splitter::feed(std::string_view bytes) {
  unread_.erase(0, std::exchange(position_, 0));
  unread_ += bytes;
}

std::optional<std::string> line_splitter::next() {
  if (!find_encoding())
    return std::nullopt;
  while (const auto character = take_character()) {
    const bool ends_crlf =
        std::exchange(after_carriage_return_, *character == '\r') && *character == '\n';
    if (ends_crlf)
      continue;
    if (*character != '\n' && *character != '\r')
      append(*character);
    else if (auto line = take_line())
      return line;
  }
  if (!input_ended_)
    return std::nullopt;
  if (position_ < unread_.size())
    refuse("ends in the middle of a UTF-16 character; save the file again, as UTF-8");
  return line_.empty() ? std::nullopt : take_line();
}

bool line_splitter::find_encoding() {
  if (encoding_ != encoding::unknown)
    return true;
  if (!input_ended_ && (unread_.empty() || unread_ == "\xFF" || unread_ == "\xFE"))
    return false;
  encoding_ = encoding::bytes;
  if (unread_.starts_with("\xFF\xFE"))
    encoding_ = encoding::utf16_little;
  else if (unread_.starts_with("\xFE\xFF"))
    encoding_ = encoding::utf16_big;
  return true;
}

char32_t line_splitter::utf16_unit(std::size_t at) const {
  const char32_t first = static_cast<unsigned char>(unread_[at]);
  const char32_t second = static_cast<unsigned char>(unread_[at + 1]);
  return encoding_ == encoding::utf16_little ? second << 8U | first : first << 8U | second;
}

std::optional<char32_t> line_splitter::take_character() {
  const std::size_t left = unread_.size() - position_;
  if (left < (encoding_ == encoding::bytes ? 1U : 2U))
    return std::nullopt;
  if (encoding_ == encoding::bytes)
    return static_cast<unsigned char>(unread_[position_++]);

  const char32_t high = utf16_unit(position_);
  if (high < 0xD800 || high > 0xDFFF) {
    position_ += 2;
    return high;
  }
  if (left < 4)
    return std::nullopt;
  const char32_t low = utf16_unit(position_ + 2);
  if (high > 0xDBFF || low < 0xDC00 || low > 0xDFFF)
    refuse("is not valid UTF-16; save the file again, as UTF-8");
  position_ += 4;
  return 0x10000 + ((high - 0xD800) << 10U) + (low - 0xDC00);
}

void line_splitter::append(char32_t character) {
  if (character == 0)
    refuse("has a NUL byte, which no argument can hold; give text with one input a line, as UTF-8 "
           "or as UTF-16 with a byte order mark (from find, use -print, not -print0)");
  if (encoding_ == encoding::bytes || character < 0x80) {
    line_ += static_cast<char>(character);
  } else {
    unsigned rest = 1U + (character >= 0x800 ? 1U : 0U) + (character >= 0x10000 ? 1U : 0U);
    line_ += static_cast<char>(0xFF80U >> rest | character >> (6 * rest));
    while (rest-- > 0)
      line_ += static_cast<char>(0x80U | (character >> (6 * rest) & 0x3FU));
  }
  // On any line, because joining files leaves their marks in the middle.
  if (line_.size() == 3 && line_ == "\xEF\xBB\xBF")
    line_.clear();
  if (line_.size() > line_bytes_max)
    refuse(fmt::format("is longer than {} bytes, the most that one argument can hold; put such "
                       "data in files and list their names",
                       line_bytes_max));
}

std::optional<std::string> line_splitter::take_line() {
  ++line_number_;
  auto line = std::exchange(line_, {});
  if (blanks_ == blank_lines::skip && line.find_first_not_of(" \t") == std::string::npos)
    return std::nullopt;
  return line;
}

void line_splitter::refuse(std::string_view why) const {
  throw usage_error{fmt::format("line {} of {} {}", line_number_, name_, why)};
}

} // namespace roost::cli
