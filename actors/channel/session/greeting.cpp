#include "actors/channel/session/greeting.hpp"

#include "actors/channel/session/framing.hpp"
#include "actors/channel/session/reasons.hpp"

#include <algorithm>

namespace roost::channel {

namespace {
constexpr std::string_view magic = "RSTC";
constexpr std::size_t header_bytes = 8;
} // namespace

const char* name_of(peer_kind kind) {
  switch (kind) {
  case peer_kind::client:
    return "client";
  case peer_kind::scheduler:
    return "scheduler";
  case peer_kind::nanny:
    return "nanny";
  case peer_kind::link:
    return "link";
  case peer_kind::node:
    return "node";
  case peer_kind::worker:
    return "worker";
  }
  return "peer";
}

std::string describe(const peer_info& peer) {
  const std::string kind = name_of(peer.kind);
  return peer.name.empty() || peer.name == kind ? "the " + kind : kind + " " + peer.name;
}

wire::hello hello_from(const broker_options& options) {
  return {.oldest_version = options.versions.oldest,
          .newest_version = options.versions.newest,
          .kind = static_cast<std::uint32_t>(options.self.kind),
          .id = options.self.id,
          .name = options.self.name,
          .liveness_ns = options.liveness.count()};
}

peer_info peer_of(const wire::hello& hello) {
  return {.kind = static_cast<peer_kind>(std::min<std::uint32_t>(hello.kind, UINT8_MAX)),
          .id = hello.id,
          .name = hello.name};
}

std::string framed(const wire::hello& hello) {
  std::string out{magic};
  out.resize(header_bytes);
  wire::encode(hello, out);
  store(out.data() + magic.size(), static_cast<std::uint32_t>(out.size() - header_bytes));
  return out;
}

error check_versions(const broker_options& ours, const wire::hello& theirs) {
  if (theirs.oldest_version <= ours.versions.newest &&
      ours.versions.oldest <= theirs.newest_version)
    return {};
  return incompatible(ours.versions, peer_of(theirs),
                      {.oldest = theirs.oldest_version, .newest = theirs.newest_version});
}

greeting_reader::status greeting_reader::read(std::string_view& bytes) {
  if (!gather(bytes, header_bytes))
    return status::incomplete;
  const std::size_t length = load<std::uint32_t>(buffer_.data() + magic.size());
  if (!buffer_.starts_with(magic) || length > frame_bytes_max)
    return status::rubbish;
  if (!gather(bytes, header_bytes + length))
    return status::incomplete;
  const bool decoded = wire::decode(std::string_view{buffer_}.substr(header_bytes), hello_);
  return decoded ? status::complete : status::rubbish;
}

bool greeting_reader::gather(std::string_view& bytes, std::size_t wanted) {
  if (buffer_.size() < wanted) {
    const auto part = bytes.substr(0, wanted - buffer_.size());
    buffer_ += part;
    bytes.remove_prefix(part.size());
  }
  return buffer_.size() >= wanted;
}

} // namespace roost::channel
