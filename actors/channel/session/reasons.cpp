#include "actors/channel/session/reasons.hpp"

#include "actors/channel/session/framing.hpp"
#include "actors/channel/session/greeting.hpp"

#include <fmt/format.h>

namespace roost::channel {

namespace {

std::string subject(const std::optional<peer_info>& peer) {
  return peer ? describe(*peer) : "the peer";
}

std::string text_of(version_range range) {
  return range.oldest == range.newest
             ? fmt::format("{} of the protocol", range.newest)
             : fmt::format("{} to {} of the protocol", range.oldest, range.newest);
}

} // namespace

error lost(const std::optional<peer_info>& peer, std::string_view observed) {
  return host_lost{{}, fmt::format("{} {}", subject(peer), observed)};
}

error incompatible(version_range ours, const peer_info& peer, version_range theirs) {
  return version_mismatch{{}, text_of(ours), text_of(theirs), describe(peer)};
}

error too_large(std::string_view what, std::uint64_t bytes, std::uint64_t bytes_max) {
  return limit_exceeded{{}, fmt::format("the size of {} in bytes", what), bytes_max, bytes};
}

error backlog_too_large(const std::optional<peer_info>& peer, std::uint64_t bytes,
                        std::uint64_t bytes_max) {
  return limit_exceeded{
      {}, fmt::format("the number of bytes that wait for {}", subject(peer)), bytes_max, bytes};
}

error too_many_files(const peer_info& listener, std::uint64_t files_max) {
  return limit_exceeded{{},
                        fmt::format("the number of files that the {} would have open or in reserve "
                                    "(raise its `ulimit -n`)",
                                    name_of(listener.kind)),
                        files_max,
                        files_max + 1};
}

error sendable(const error& reason) {
  constexpr std::size_t excerpt_bytes = 4 << 10;
  if (!reason)
    return lost({}, "closed the channel");
  if (encode_error(reason).size() > frame_bytes_max / 2)
    return lost({}, "closed the channel: " + reason.message().substr(0, excerpt_bytes));
  return reason;
}

error thrown_by(const std::function<void()>& work) {
  try {
    work();
    return {};
  } catch (const error& thrown) {
    return thrown;
  } catch (const std::exception& thrown) {
    return storage_failed{{}, thrown.what()};
  } catch (...) {
    return storage_failed{{}, "something that is not a std::exception was thrown"};
  }
}

std::string gist(const error& failure) {
  if (const auto* details = failure.get_if<host_lost>())
    return details->reason;
  if (const auto* details = failure.get_if<scheduler_lost>())
    return details->reason;
  if (const auto* details = failure.get_if<access_denied>())
    return details->reason;
  if (const auto* details = failure.get_if<storage_failed>())
    return details->reason;
  return failure.message();
}

} // namespace roost::channel
