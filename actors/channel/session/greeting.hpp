#pragma once

#include "actors/channel/hub.hpp"
#include "messages/wire/handshake.hpp"

#include <string_view>

// The hello with which each side begins a connection.
namespace roost::channel {

const char* name_of(peer_kind kind);
/// The peer in words, such as "the scheduler" or "nanny gpu-3".
std::string describe(const peer_info& peer);

/// What this side says of itself on every connection.
wire::hello hello_from(const broker_options& options);
peer_info peer_of(const wire::hello& hello);
/// The hello's bytes, with the header that precedes them on a connection.
std::string framed(const wire::hello& hello);
/// `version_mismatch` if the two have no version in common.
error check_versions(const broker_options& ours, const wire::hello& theirs);

/// Gathers a hello from the first bytes of a connection.
class greeting_reader {
public:
  enum class status : std::uint8_t { incomplete, complete, rubbish };

  /// Takes bytes off the front, up to the end of the hello.
  status read(std::string_view& bytes);
  [[nodiscard]] const wire::hello& hello() const { return hello_; }

private:
  bool gather(std::string_view& bytes, std::size_t wanted);

  std::string buffer_;
  wire::hello hello_;
};

} // namespace roost::channel
