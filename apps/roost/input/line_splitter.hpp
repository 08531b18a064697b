#pragma once

#include "actors/formats/unicode.hpp"

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace roost::cli {

/// Cuts a text file into lines, whatever pieces it arrives in. LF, CRLF and CR each end a line.
/// UTF-16 with a byte order mark becomes UTF-8; all other bytes stay as
/// they are, because a file's name may be in any encoding.
class line_splitter {
public:
  /// The longest argument that Linux passes to a program.
  static constexpr std::size_t line_bytes_max = (128 << 10) - 1;

  enum class blank_lines : std::uint8_t { skip, keep };

  /// `name` stands for the input in errors.
  explicit line_splitter(std::string name, blank_lines blanks = blank_lines::skip)
      : name_{std::move(name)}, blanks_{blanks} {}

  void feed(std::string_view bytes);
  void end_input();
  [[nodiscard]] bool input_ended() const { return input_ended_; }

  /// The next whole line, or nothing until more is fed. Throws usage_error on reaching a line that
  /// cannot be an argument.
  std::optional<std::string> next();

private:
  void find_encoding();
  void decode();
  void append(char byte);
  std::optional<std::string> take_line();
  [[noreturn]] void refuse(std::string_view why) const;

  std::string name_;
  blank_lines blanks_;
  std::string undecoded_;
  std::unique_ptr<formats::transcoder> utf16_; ///< Null unless the input is UTF-16.
  std::string unread_; ///< Decoded; `position_` is how far it has been cut into lines.
  std::size_t position_ = 0;
  std::string line_;
  std::uint64_t line_number_ = 1;
  bool knows_encoding_ = false;
  bool met_invalid_utf16_ = false;
  bool after_carriage_return_ = false;
  bool input_ended_ = false;
};

} // namespace roost::cli
