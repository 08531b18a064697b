#include "tests/simulation/simulated_process.hpp"

#include "tests/simulation/trace.hpp"

namespace roost::simulation {

using namespace std::chrono_literals;

void simulated_process::run(role& logic) {
  role_ = &logic;
  act([this] { role_->start(*this); });
}

void simulated_process::act(const std::function<void()>& event) {
  if (!alive())
    return;
  event();
  if (!alive())
    return;
  // A real broker settles after a run of events, so not always after each.
  if (time_.one_in(3))
    return alarm_.set(time_.now() + time_.up_to(100us));
  alarm_.set(role_->settle());
  settled();
  if (quitting_)
    die();
}

void simulated_process::die() {
  if (std::exchange(role_, nullptr) == nullptr)
    return;
  trace(time_, self_.id, "dies");
  heard_until_ = time_.now() + time_.up_to(time_.one_in(2) ? 100us : 30ms);
  for (auto& [id, end] : channels_)
    if (end.peer != nullptr)
      time_.after(time_.up_to(100ms), [&end] {
        end.link.send([&end] {
          if (!std::exchange(end.peer->channels_.at(end.there).closed, true))
            end.peer->act([&] { end.peer->role_->closed(end.there, host_lost{{}, "silence"}); });
        });
      });
  ended();
}

channel_id simulated_process::add_channel() {
  return channels_.try_emplace(channels_.size() + 1, time_).first->first;
}

channel_id simulated_process::dial(dial_options /*options*/) {
  const auto channel = add_channel();
  time_.after(time_.up_to(1ms), [=, this] { connect(channel); });
  return channel;
}

void simulated_process::connect(channel_id channel) {
  auto* other = listener_();
  if (!alive())
    return;
  if (other == nullptr)
    return time_.after(time_.up_to(20ms), [=, this] { connect(channel); });
  auto& ours = channels_.at(channel);
  ours.peer = other;
  ours.there = other->add_channel();
  auto& theirs = other->channels_.at(ours.there);
  theirs.peer = this;
  theirs.there = channel;
  other->act([&] { other->role_->opened(ours.there, self_); });
  for (auto& each : std::exchange(ours.early, {}))
    send(channel, std::move(each));
  act([&] { role_->opened(channel, other->self_); });
}

void simulated_process::tell_peer(channel_id channel,
                                  std::function<void(role&, channel_id)> event) {
  auto& end = channels_.at(channel);
  end.link.send([this, &end, event = std::move(event)] {
    if (time_.now() <= heard_until_ && !end.peer->channels_.at(end.there).closed)
      end.peer->act([&] { event(*end.peer->role_, end.there); });
  });
}

void simulated_process::send(channel_id to, wire::message message) {
  const auto end = channels_.find(to);
  if (end == channels_.end() || end->second.closed || !alive())
    return;
  if (end->second.peer == nullptr)
    return end->second.early.push_back(std::move(message));
  sent(message);
  trace(time_, self_.id, end->second.peer->self_.id, message);
  tell_peer(to, [message = std::move(message)](role& peer, channel_id there) mutable {
    peer.received(there, std::move(message), {});
  });
}

void simulated_process::close(channel_id channel, const error& reason) {
  const auto end = channels_.find(channel);
  if (end == channels_.end() || std::exchange(end->second.closed, true) || !end->second.peer)
    return;
  tell_peer(channel, [reason, other = end->second.peer](role& peer, channel_id there) {
    other->channels_.at(there).closed = true;
    peer.closed(there, reason);
  });
}

} // namespace roost::simulation
