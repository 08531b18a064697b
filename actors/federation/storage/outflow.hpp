#pragma once

#include "actors/channel/hub.hpp"
#include "actors/federation/storage/disk.hpp"
#include "actors/federation/storage/transfer_limits.hpp"
#include "messages/wire/federation.hpp"

namespace roost::fl {

wire::message wrapped(const wire::fl_message& message);
/// The federated message inside this one; `std::monostate` if there is none.
wire::fl_message unwrapped(const wire::message& message);

/// Sends one file at a time over a channel, straight from its mapping, as far as the peer has given
/// credit. Only a window of it is queued, however often the peer asks and whatever it grants.
class outflow {
public:
  explicit outflow(const transfer_limits& limits) : limits_{limits} {}

  void start(std::shared_ptr<const mapped_file> file, std::string hash, std::uint64_t offset);
  void on(const wire::fl_credit& credit);
  void stop() { file_.reset(); }
  /// Queues what credit and window have room for. True once, when the file's end has been queued.
  bool pump(hub& host, channel_id to);
  /// About how far the peer has acknowledged the file.
  [[nodiscard]] std::uint64_t delivered() const {
    const auto in_flight =
        static_cast<std::uint64_t>(ticket_.use_count() - 1) * limits_.chunk_bytes;
    return offset_ - std::min(offset_, in_flight);
  }
  [[nodiscard]] const std::string& hash() const { return hash_; }

private:
  transfer_limits limits_;
  std::shared_ptr<const mapped_file> file_;
  std::string hash_;
  std::uint64_t offset_ = 0;
  std::uint64_t until_ = 0;
  /// Its use count is the chunks in flight: each holds a copy until the peer has acknowledged it.
  std::shared_ptr<const int> ticket_ = std::make_shared<int>();
};

} // namespace roost::fl
