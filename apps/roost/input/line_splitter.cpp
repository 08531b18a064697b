#include "apps/roost/input/line_splitter.hpp"

#include "apps/roost/text/exit_status.hpp"

#include <fmt/format.h>

#include <utility>

namespace roost::cli {

void line_splitter::feed(std::string_view bytes) {
  unread_.erase(0, std::exchange(position_, 0));
  undecoded_ += bytes;
  decode();
}

void line_splitter::end_input() {
  input_ended_ = true;
  decode();
}

std::optional<std::string> line_splitter::next() {
  while (position_ < unread_.size()) {
    const char byte = unread_[position_++];
    const bool ends_crlf = std::exchange(after_carriage_return_, byte == '\r') && byte == '\n';
    if (ends_crlf)
      continue;
    if (byte != '\n' && byte != '\r')
      append(byte);
    else if (auto line = take_line())
      return line;
  }
  if (met_invalid_utf16_)
    refuse("is not valid UTF-16; save the file again, as UTF-8");
  if (!input_ended_)
    return std::nullopt;
  if (!undecoded_.empty())
    refuse("ends in the middle of a UTF-16 character; save the file again, as UTF-8");
  return line_.empty() ? std::nullopt : take_line();
}

void line_splitter::find_encoding() {
  // These may still become a byte order mark.
  if (!input_ended_ && (undecoded_.empty() || undecoded_ == "\xFF" || undecoded_ == "\xFE"))
    return;
  knows_encoding_ = true;
  if (undecoded_.starts_with("\xFF\xFE"))
    utf16_ = std::make_unique<formats::transcoder>("UTF-16LE", "UTF-8");
  else if (undecoded_.starts_with("\xFE\xFF"))
    utf16_ = std::make_unique<formats::transcoder>("UTF-16BE", "UTF-8");
}

void line_splitter::decode() {
  if (!knows_encoding_)
    find_encoding();
  if (utf16_) {
    std::string_view rest = undecoded_;
    const auto decoded = utf16_->convert(rest);
    unread_ += decoded.text;
    met_invalid_utf16_ = decoded.met_invalid;
    undecoded_.erase(0, undecoded_.size() - rest.size());
  } else if (knows_encoding_) {
    unread_ += std::exchange(undecoded_, {});
  }
}

void line_splitter::append(char byte) {
  if (byte == '\0')
    refuse("has a NUL byte, which no argument can hold; give text with one input a line, as UTF-8 "
           "or as UTF-16 with a byte order mark (from find, use -print, not -print0)");
  line_ += byte;
  // A byte order mark is dropped on any line, because joined files have theirs in the middle.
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
