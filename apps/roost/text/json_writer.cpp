#include "apps/roost/text/json_writer.hpp"

#include <algorithm>
#include <utility>

namespace roost::cli {
namespace {

constexpr std::size_t buffer_bytes = 64 << 10;
constexpr std::string_view replacement_character = "\xEF\xBF\xBD";

bool is_plain_ascii(char character) {
  const auto byte = static_cast<unsigned char>(character);
  return byte >= 0x20 && byte < 0x7F && byte != '"' && byte != '\\';
}

void append_escape(std::string& to, unsigned char byte) {
  constexpr std::string_view named = "\"\\\n\r\t";
  constexpr std::string_view names = "\"\\nrt";
  constexpr std::string_view digits = "0123456789abcdef";
  to += '\\';
  if (const auto at = named.find(static_cast<char>(byte)); at != std::string_view::npos) {
    to += names[at];
  } else {
    to += "u00";
    to += digits[byte >> 4U];
    to += digits[byte & 15U];
  }
}

} // namespace

void json_writer::raw(std::string_view key, std::string_view json) {
  start_member(key);
  buffer_ += json;
}

void json_writer::text(std::string_view key, std::string_view bytes) {
  text(key, [bytes](const byte_sink& to) { to(bytes); });
}

void json_writer::text(std::string_view key, const byte_source& source) {
  start_member(key);
  if (escape(source) || key.empty())
    return;
  start_member(std::string{key} + "_base64");
  encode_base64(source);
}

void json_writer::open(std::string_view key, char bracket) {
  start_member(key);
  buffer_ += bracket;
  has_members_ = false;
}

void json_writer::close(char bracket) {
  buffer_ += bracket;
  has_members_ = true;
}

void json_writer::finish(std::string_view ending) {
  buffer_.append("}").append(ending);
  to_(buffer_);
}

void json_writer::start_member(std::string_view key) {
  if (std::exchange(has_members_, true))
    buffer_ += ',';
  if (!key.empty())
    buffer_.append("\"").append(key).append("\":");
}

/// Whether the string says exactly what the source does.
bool json_writer::escape(const byte_source& source) {
  bool exact = true;
  std::string unfinished; // The start of a character whose end is in the next piece.
  buffer_ += '"';
  source([&](std::string_view piece) {
    if (unfinished.empty()) {
      unfinished = piece.substr(escape_piece(piece, exact));
    } else {
      unfinished += piece;
      unfinished.erase(0, escape_piece(unfinished, exact));
    }
    pass_on_if_full();
  });
  if (!unfinished.empty())
    buffer_ += replacement_character;
  buffer_ += '"';
  return exact && unfinished.empty();
}

/// How many bytes it dealt with.
std::size_t json_writer::escape_piece(std::string_view piece, bool& exact) {
  auto rest = piece;
  while (!rest.empty()) {
    auto size = static_cast<std::size_t>(
        std::ranges::find_if_not(rest, [](char x) { return is_plain_ascii(x); }) - rest.begin());
    if (size > 0) {
      buffer_ += rest.substr(0, size);
    } else if (const auto byte = static_cast<unsigned char>(rest[0]); byte < 0x80) {
      append_escape(buffer_, byte);
      size = 1;
    } else {
      const auto start = scan_utf8(rest);
      if (start.found == utf8_start::state::cut_short)
        break;
      const bool valid = start.found == utf8_start::state::valid;
      size = start.size;
      buffer_ += valid ? rest.substr(0, size) : replacement_character;
      exact = exact && valid;
    }
    rest.remove_prefix(size);
  }
  return piece.size() - rest.size();
}

void json_writer::encode_base64(const byte_source& source) {
  constexpr std::string_view digits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  unsigned bits = 0;
  unsigned bit_count = 0;
  buffer_ += '"';
  source([&](std::string_view piece) {
    for (const char byte : piece) {
      bits = bits << 8U | static_cast<unsigned char>(byte);
      for (bit_count += 8; bit_count >= 6; bit_count -= 6)
        buffer_ += digits[bits >> (bit_count - 6) & 63U];
    }
    pass_on_if_full();
  });
  if (bit_count > 0) {
    buffer_ += digits[bits << (6 - bit_count) & 63U];
    buffer_ += bit_count == 2 ? "==" : "=";
  }
  buffer_ += '"';
}

void json_writer::pass_on_if_full() {
  if (buffer_.size() < buffer_bytes)
    return;
  to_(buffer_);
  buffer_.clear();
}

} // namespace roost::cli
