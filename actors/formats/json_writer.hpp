#pragma once

#include <concepts>
#include <functional>
#include <string>
#include <string_view>

namespace roost::formats {

/// Takes the pieces of a text that may be too long to hold.
using byte_sink = std::function<void(std::string_view)>;
/// Hands a text to the sink in pieces. It may be called more than once.
using byte_source = std::function<void(const byte_sink&)>;

/// Streams one JSON object, so that a string in it may be larger than memory. nlohmann's JSON
/// escapes each piece of a string; this class only puts the pieces together.
/// A key is a literal that needs no escaping. The items of a list have an empty key.
class json_writer {
public:
  explicit json_writer(byte_sink to) : to_{std::move(to)}, buffer_{"{"} {}

  /// `json` is a whole JSON value.
  void raw(std::string_view key, std::string_view json);
  void null(std::string_view key) { raw(key, "null"); }
  void boolean(std::string_view key, bool value) { raw(key, value ? "true" : "false"); }
  void integer(std::string_view key, std::integral auto value) { raw(key, std::to_string(value)); }
  /// NaN and the infinities, which JSON lacks, become null.
  void real(std::string_view key, double value);
  /// Invalid UTF-8 becomes U+FFFD, and a member `KEY_base64` then follows with the exact bytes.
  void text(std::string_view key, const byte_source& source);
  void text(std::string_view key, std::string_view bytes);
  /// Starts an inner object or list.
  void open(std::string_view key, char bracket);
  void close(char bracket);
  /// Closes the object, adds `ending`, and hands over all that is left.
  void finish(std::string_view ending = {});

private:
  void start_member(std::string_view key);
  /// Returns whether the source was valid UTF-8.
  bool write_string(const byte_source& source);
  void write_base64(const byte_source& source);
  void pass_on_if_full();

  byte_sink to_;
  std::string buffer_;
  bool has_members_ = false;
};

/// The object that `fill` writes, as a string.
std::string json_object(const std::function<void(json_writer&)>& fill);

/// The bytes, with U+FFFD for whatever is not UTF-8, just as a JSON string would carry them.
std::string as_utf8(std::string_view bytes);

} // namespace roost::formats
