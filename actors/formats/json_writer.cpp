#include "actors/formats/json_writer.hpp"

#include "actors/formats/unicode.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>
#include <openssl/evp.h>

#include <cmath>
#include <utility>

namespace roost::formats {
namespace {

constexpr std::size_t buffer_bytes = 64 << 10;

/// With its quotes.
std::string json_string(std::string_view bytes) {
  return nlohmann::json(bytes).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

std::string base64(std::string_view bytes) {
  std::string digits((bytes.size() + 2) / 3 * 4 + 1, '\0'); // OpenSSL adds a NUL.
  digits.resize(static_cast<std::size_t>(EVP_EncodeBlock(
      reinterpret_cast<unsigned char*>(digits.data()),
      reinterpret_cast<const unsigned char*>(bytes.data()), static_cast<int>(bytes.size()))));
  return digits;
}

/// Passes a text on in pieces that end where `cut` allows. It says how much of what has arrived
/// can go; the rest waits for more.
void recut(const byte_source& source, std::size_t (*cut)(std::string_view), const byte_sink& to) {
  std::string held;
  source([&](std::string_view piece) {
    held += piece;
    const auto size = cut(held);
    to(std::string_view{held}.substr(0, size));
    held.erase(0, size);
  });
  to(held);
}

/// The last character may be unfinished, so the cut comes before it.
std::size_t whole_characters(std::string_view bytes) {
  return bytes.size() < 4 ? 0 : character_boundary(bytes, bytes.size() - 3);
}

/// Base64 encodes three bytes at a time.
std::size_t whole_triples(std::string_view bytes) {
  return bytes.size() / 3 * 3;
}

} // namespace

void json_writer::raw(std::string_view key, std::string_view json) {
  start_member(key);
  buffer_ += json;
}

void json_writer::real(std::string_view key, double value) {
  raw(key, std::isfinite(value) ? fmt::format("{}", value) : "null");
}

void json_writer::text(std::string_view key, std::string_view bytes) {
  text(key, [bytes](const byte_sink& to) { to(bytes); });
}

void json_writer::text(std::string_view key, const byte_source& source) {
  start_member(key);
  if (write_string(source) || key.empty())
    return;
  start_member(std::string{key} + "_base64");
  write_base64(source);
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

bool json_writer::write_string(const byte_source& source) {
  bool is_valid = true;
  buffer_ += '"';
  recut(source, whole_characters, [&](std::string_view piece) {
    const auto quoted = json_string(piece);
    buffer_.append(quoted, 1, quoted.size() - 2);
    // Invalid bytes leave a U+FFFD, so most pieces need no second reading.
    is_valid = is_valid && (quoted.find("\uFFFD") == std::string::npos || is_utf8(piece));
    pass_on_if_full();
  });
  buffer_ += '"';
  return is_valid;
}

void json_writer::write_base64(const byte_source& source) {
  buffer_ += '"';
  recut(source, whole_triples, [&](std::string_view piece) {
    buffer_ += base64(piece);
    pass_on_if_full();
  });
  buffer_ += '"';
}

void json_writer::pass_on_if_full() {
  if (buffer_.size() < buffer_bytes)
    return;
  to_(buffer_);
  buffer_.clear();
}

std::string json_object(const std::function<void(json_writer&)>& fill) {
  std::string json;
  json_writer object{[&json](std::string_view piece) { json += piece; }};
  fill(object);
  object.finish();
  return json;
}

std::string as_utf8(std::string_view bytes) {
  return nlohmann::json::parse(json_string(bytes)).get<std::string>();
}

} // namespace roost::formats
