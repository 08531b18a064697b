#pragma once

#include "actors/channel/hub.hpp"

#include <future>
#include <map>
#include <mutex>

namespace roost::dashboard {

/// The dashboard's channel to its scheduler, on which the threads that serve HTTP ask questions.
class scheduler_line : private role {
public:
  explicit scheduler_line(os::descriptor socket) : socket_{std::move(socket)} {}

  /// Runs the broker on this thread until the scheduler has gone.
  void run();

  /// Sends Inquiry and AskStatus messages together, and gives their answers in order. Throws
  /// `scheduler_lost` if those take more than a few seconds. Any other thread may call it.
  std::vector<wire::message> ask(std::vector<wire::message> questions);

private:
  void start(hub& host) override;
  void opened(channel_id /*channel*/, const peer_info& /*peer*/) override {}
  void received(channel_id channel, wire::message&& message,
                std::span<const std::byte> payload) override;
  void closed(channel_id /*channel*/, const error& /*reason*/) override { hub_->quit(); }
  std::optional<time_point> settle() override { return std::nullopt; }

  os::descriptor socket_;
  os::descriptor wake_ = os::make_event();
  hub* hub_ = nullptr;

  std::mutex mutex_;
  std::vector<wire::message> outbox_;
  std::map<std::uint64_t, std::promise<wire::message>> unanswered_;
  std::uint64_t last_request_ = 0;
};

} // namespace roost::dashboard
