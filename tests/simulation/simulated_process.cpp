#include "tests/simulation/simulated_process.hpp"

#include "tests/simulation/trace.hpp"

namespace roost::simulation {

using namespace std::chrono_literals;

void simulated_process::run(role& logic) {
  role_ = &logic;
  act([this] { role_->start(*this); });
}

void simulated_process::act(std::function<void()> event) {
  if (!alive())
    return;
  if (backlog_)
    return backlog_->push_back(std::move(event));
  acting_ = true;
  at_rest_ = false;
  event();
  if (!alive())
    return;
  // A real broker settles after a run of events, so not always after each.
  if (time_.one_in(3)) {
    alarm_.set(now() + time_.up_to(100us));
  } else {
    const auto next = role_->settle();
    alarm_.set(next);
    at_rest_ = next != now();
    if (at_rest_)
      settled();
    for (const auto id : std::exchange(touched_, {}))
      channels_.at(id).way->flush(*channels_.at(id).session);
    if (quitting_)
      die();
  }
  acting_ = false;
}

void simulated_process::later(nanoseconds delay, std::function<void()> event) {
  time_.after(delay, [this, event = std::move(event)]() mutable { act(std::move(event)); });
}

void simulated_process::offload(helper who, std::function<void()> work,
                                std::function<void(const error&)> done) {
  helpers_.try_emplace(who, time_)
      .first->second.send([this, work = std::move(work), done = std::move(done)] {
        act([=] {
          work();
          done({});
        });
      });
}

// The faults.

void simulated_process::die() {
  if (std::exchange(role_, nullptr) == nullptr)
    return;
  trace(time_, options_.self.id, "dies");
  const auto heard_for = time_.up_to(time_.one_in(2) ? 100us : 30ms);
  for (auto& [id, end] : channels_)
    if (end.way)
      time_.after(heard_for, [&end] {
        end.way->sever();
        if (end.other->way == end.way)
          end.other->give_up_later();
      });
  ended();
}

void simulated_process::pause(nanoseconds span) {
  if (backlog_)
    return;
  trace(time_, options_.self.id, "is paused");
  backlog_.emplace();
  time_.after(span, [this] {
    auto waiting = std::exchange(backlog_, std::nullopt);
    for (auto& each : std::move(waiting).value_or(std::vector<std::function<void()>>{}))
      act(std::move(each));
  });
}

simulated_process::channel_end* simulated_process::some_channel() {
  std::vector<channel_end*> open;
  for (auto& [id, end] : channels_)
    if (end.way && !end.closed)
      open.push_back(&end);
  return open.empty() ? nullptr : open[time_.below(open.size())];
}

void simulated_process::reset_some_channel() {
  if (auto* end = some_channel())
    end->way->reset();
}

void simulated_process::stall_some_channel(nanoseconds span) {
  if (auto* end = some_channel())
    end->way->stall(span);
}

void simulated_process::cut_off(nanoseconds span) {
  trace(time_, options_.self.id, "is cut off");
  cut_off_until_ = now() + span;
  for (auto& [id, end] : channels_)
    if (end.way) {
      end.way->sever();
      end.give_up_later();
      if (end.other->way == end.way)
        end.other->give_up_later();
    }
}

// The channels.

simulated_channel::party simulated_process::channel_end::as_party() {
  return {process.options_, *this, [this](std::function<void()> event) {
            process.act([this, event = std::move(event)] {
              event();
              if (!way)
                return;
              process.touch(*this);
              if (session->reason())
                end(session->reason());
            });
          }};
}

void simulated_process::channel_end::opened(const peer_info& who) {
  is_open = true;
  for (auto& each : std::exchange(early, {}))
    process.send(id, std::move(each));
  if (!closed)
    process.role_->opened(id, who);
}

void simulated_process::channel_end::received(wire::message&& message,
                                              std::span<const std::byte> payload) {
  if (closed || !process.alive())
    return;
  process.heard(message);
  process.role_->received(id, std::move(message), payload);
}

void simulated_process::channel_end::end(const error& reason) {
  if (!std::exchange(closed, true) && (is_open || dialled) && process.alive())
    process.role_->closed(id, reason);
}

void simulated_process::channel_end::give_up_later() {
  process.later(process.time_.up_to(100ms), [this, lost = way] {
    if (way != lost)
      return;
    if (is_open || !dialled)
      return end(host_lost{{}, "silence"});
    way.reset();
    process.touched_.erase(id);
    process.connect(*this);
  });
}

simulated_process::channel_end& simulated_process::add_channel() {
  const auto id = channels_.size() + 1;
  return channels_.try_emplace(id, *this, id).first->second;
}

channel_id simulated_process::add_outlet(std::function<void(wire::message&&)> receive) {
  auto& end = add_channel();
  end.outlet = std::move(receive);
  return end.id;
}

channel_id simulated_process::dial(dial_options options) {
  auto& ours = add_channel();
  ours.dialled = true;
  ours.sought = options.find ? options.find().expected : 0;
  if (options.patience)
    ours.until = now() + *options.patience;
  later(time_.up_to(1ms), [this, &ours] { connect(ours); });
  return ours.id;
}

void simulated_process::connect(channel_end& ours) {
  auto* other = listeners_(ours.sought);
  if (ours.closed || ours.until < now())
    return ours.end(host_lost{{}, "nobody listens"});
  if (!is_reachable() || !other->is_reachable())
    return later(time_.up_to(20ms), [this, &ours] { connect(ours); });
  auto& theirs = other->add_channel();
  ours.way = theirs.way =
      std::make_shared<simulated_channel>(time_, ours.as_party(), theirs.as_party());
  ours.session = &ours.way->dialler;
  theirs.session = &ours.way->listener;
  ours.other = &theirs;
  theirs.other = &ours;
}

void simulated_process::touch(const channel_end& end) {
  touched_.insert(end.id);
  if (!acting_)
    alarm_.set(now());
}

void simulated_process::send(channel_id to, wire::message&& message) {
  const auto found = channels_.find(to);
  if (found == channels_.end() || found->second.closed || !alive())
    return;
  auto& end = found->second;
  if (end.outlet)
    return end.outlet(std::move(message));
  if (!end.is_open)
    return end.early.push_back(std::move(message));
  sent(message);
  trace(time_, options_.self.id, end.other->process.options_.self.id, message);
  end.session->send(std::move(message));
  touch(end);
}

void simulated_process::send_bulk(channel_id to, wire::message message, bulk payload) {
  const auto found = channels_.find(to);
  if (found == channels_.end() || found->second.closed || !alive())
    return;
  auto& end = found->second;
  require(end.is_open, "a payload was sent that nobody can have asked for");
  trace(time_, options_.self.id, end.other->process.options_.self.id, message);
  end.session->send_bulk(std::move(message), std::move(payload));
  touch(end);
}

void simulated_process::close(channel_id channel, const error& reason) {
  const auto found = channels_.find(channel);
  if (found == channels_.end() || std::exchange(found->second.closed, true) || !found->second.way)
    return;
  found->second.session->close(reason);
  touch(found->second);
}

} // namespace roost::simulation
