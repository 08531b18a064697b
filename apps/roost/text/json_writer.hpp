#pragma once

#include "apps/roost/text/text.hpp"

namespace roost::cli {

/// Hands a text to the sink in pieces, and can do so again.
using byte_source = std::function<void(const byte_sink&)>;

/// Writes one JSON object, whose strings may be of any length and hold any bytes. JSON libraries
/// need each string whole, and valid.
class json_writer {
public:
  explicit json_writer(byte_sink to) : to_{std::move(to)}, buffer_{"{"} {}

  /// `json` is a whole JSON value.
  void raw(std::string_view key, std::string_view json);
  /// Invalid UTF-8 becomes U+FFFD, and a member `KEY_base64` then follows with the exact bytes.
  void text(std::string_view key, const byte_source& source);
  void text(std::string_view key, std::string_view bytes);
  /// Starts an inner object or list. The items of a list have an empty key.
  void open(std::string_view key, char bracket);
  void close(char bracket);
  /// Closes the object, adds `ending`, and hands over all that is left.
  void finish(std::string_view ending = {});

private:
  void start_member(std::string_view key);
  bool escape(const byte_source& source);
  std::size_t escape_piece(std::string_view piece, bool& exact);
  void encode_base64(const byte_source& source);
  void pass_on_if_full();

  byte_sink to_;
  std::string buffer_;
  bool has_members_ = false;
};

} // namespace roost::cli
