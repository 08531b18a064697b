#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

// UTF-8 and UTF-16, decoded by iconv.

namespace roost::formats {

/// Converts text from one encoding to another.
class transcoder {
public:
  struct outcome {
    std::string text{};
    /// Whether it stopped at bytes that are no character. If not, any input that is left is the
    /// start of a character whose end is missing.
    bool met_invalid = false;
  };

  /// Takes iconv's names, such as "UTF-16LE". Throws std::system_error for one that it lacks.
  transcoder(const char* from, const char* to);
  ~transcoder();
  transcoder(const transcoder&) = delete;
  transcoder& operator=(const transcoder&) = delete;

  /// Converts as much of `input` as it can, and removes that much from it.
  outcome convert(std::string_view& input);

private:
  void* handle_;
};

/// One character of a UTF-8 text, or one byte that belongs to no character.
struct character {
  std::string_view bytes{};
  std::optional<char32_t> code{}; ///< The code point; nothing for an invalid byte.

  [[nodiscard]] bool is_control() const {
    return code && (*code < 0x20 || (*code >= 0x7F && *code < 0xA0));
  }
};

/// The result points into `text`.
std::vector<character> characters_of(std::string_view text);

bool is_utf8(std::string_view bytes);

/// The first position from `at` on where UTF-8 text can be cut without splitting a character.
std::size_t character_boundary(std::string_view text, std::size_t at);

} // namespace roost::formats
