#include "actors/store/transfer_planner.hpp"

#include "actors/store/space.hpp"

#include <algorithm>

namespace roost::store {
namespace {

void note(std::vector<peer_id>& failed, peer_id peer) {
  if (std::ranges::find(failed, peer) == failed.end())
    failed.push_back(peer);
}

} // namespace

void transfer_planner::want(wire::source source) {
  fetch& wanted = fetches_.try_emplace(source.id, fetch{.size = source.size}).first->second;
  for (auto& holder : source.holders) {
    if (holder.peer == self_ || wanted.size == 0)
      note(wanted.failed, holder.peer);
    else if (std::ranges::find(wanted.holders, holder.peer, &wire::holder::peer) ==
             wanted.holders.end())
      wanted.holders.push_back(std::move(holder));
  }
  if (source.holders.empty())
    note(wanted.failed, self_);
  if (wanted.holders.empty())
    try_holder(source.id);
}

void transfer_planner::begin(object_id id) {
  if (fetches_.contains(id))
    try_holder(id);
}

void transfer_planner::end(object_id id) {
  const auto found = fetches_.find(id);
  if (found == fetches_.end())
    return;
  if (const auto running = transfers_.find(found->second.transfer); running != transfers_.end()) {
    running->second.id.reset();
    if (running->second.received == running->second.asked)
      drop(running->first);
  }
  fetches_.erase(found);
}

transfer_planner::verdict transfer_planner::chunk(channel_id channel, const wire::chunk& message,
                                                  std::size_t bytes) {
  const auto found = transfers_.find(message.transfer);
  if (found == transfers_.end() || found->second.channel != channel ||
      (found->second.holder != message.from && !message.missing))
    return {};
  transfer& running = found->second;
  const auto id = running.id;
  const bool shared = !message.shared.path.empty();

  if (shared && !message.missing && id && site_ != 0 && fetches_.at(*id).may_share) {
    drop(message.transfer);
    return {verdict::action::open, *id};
  }
  if (shared || message.missing || message.offset != running.received || bytes == 0 ||
      bytes != std::min(limits_.chunk_bytes, running.asked - running.received)) {
    if (drop(message.transfer))
      fail_holder(*id);
    return {};
  }

  running.received += bytes;
  if (!id) {
    written(running.holder, bytes);
    if (running.received == running.asked)
      drop(message.transfer);
    return {};
  }
  fetch& wanted = fetches_.at(*id);
  wanted.received = running.received;
  if (wanted.received == wanted.size)
    drop(message.transfer);
  return {verdict::action::write, *id};
}

void transfer_planner::written(peer_id holder, std::uint64_t bytes) {
  if (bytes == 0)
    return;
  lanes_.at(holder).owed_bytes -= bytes;
  owed_bytes_ -= bytes;
  changed_ = true;
}

void transfer_planner::cannot_open(object_id id) {
  if (const auto found = fetches_.find(id); found != fetches_.end()) {
    found->second.may_share = false;
    try_holder(id);
  }
}

void transfer_planner::closed(channel_id channel) {
  std::vector<transfer_id> cut;
  for (const auto& [number, running] : transfers_)
    if (running.channel == channel)
      cut.push_back(number);
  for (const transfer_id number : cut)
    if (const auto id = drop(number))
      try_holder(*id);
}

void transfer_planner::gone(peer_id peer) {
  for (auto& [id, wanted] : fetches_) {
    const auto listed = std::ranges::find(wanted.holders, peer, &wire::holder::peer);
    if (listed != wanted.holders.end() && listed != wanted.holders.begin()) {
      wanted.holders.erase(listed);
      note(wanted.failed, peer);
    }
  }
  std::vector<transfer_id> cut;
  for (const auto& [number, running] : transfers_)
    if (running.holder == peer)
      cut.push_back(number);
  for (const transfer_id number : cut)
    if (const auto id = drop(number))
      fail_holder(*id);
}

std::optional<transfer_planner::effect> transfer_planner::next_effect() {
  if (effects_.empty() && std::exchange(changed_, false))
    pull_more();
  if (effects_.empty())
    return std::nullopt;
  effect next = std::move(effects_.front());
  effects_.pop_front();
  return next;
}

void transfer_planner::try_holder(object_id id) {
  fetch& wanted = fetches_.at(id);
  for (; !wanted.holders.empty(); wanted.holders.pop_front()) {
    const peer_id holder = wanted.holders.front().peer;
    if (const channel_id channel = route_(wanted.holders.front()); channel != 0) {
      wanted.transfer = ++last_transfer_;
      transfers_[wanted.transfer] = {id, holder, channel, wanted.received, wanted.received};
      lanes_[holder].turns.push_back(wanted.transfer);
      changed_ = true;
      return;
    }
    note(wanted.failed, holder);
  }
  effects_.emplace_back(give_up{id, std::move(wanted.failed)});
  fetches_.erase(id);
}

void transfer_planner::fail_holder(object_id id) {
  fetch& wanted = fetches_.at(id);
  note(wanted.failed, wanted.holders.front().peer);
  wanted.holders.pop_front();
  try_holder(id);
}

std::optional<object_id> transfer_planner::drop(transfer_id number) {
  const transfer ended = transfers_.extract(number).mapped();
  written(ended.holder, ended.asked - ended.received);
  if (ended.id)
    fetches_.at(*ended.id).transfer = 0;
  changed_ = true;
  return ended.id;
}

void transfer_planner::pull_more() {
  // The holders take turns, a chunk each, until a whole round has asked for nothing.
  auto next = lanes_.upper_bound(last_served_);
  for (std::size_t passed = 0; passed < lanes_.size(); ++next) {
    if (next == lanes_.end())
      next = lanes_.begin();
    if (pull_one(next->second)) {
      last_served_ = next->first;
      passed = 0;
    } else {
      ++passed;
    }
  }
  std::erase_if(lanes_, [](const auto& entry) {
    return entry.second.owed_bytes == 0 && entry.second.turns.empty();
  });
}

bool transfer_planner::pull_one(lane& from) {
  const auto wants_more = [&](transfer_id number) {
    const auto found = transfers_.find(number);
    return found != transfers_.end() && found->second.id;
  };
  while (!from.turns.empty() && !wants_more(from.turns.front()))
    from.turns.pop_front();
  const bool has_credit = from.owed_bytes == 0
                              ? owed_bytes_ + limits_.chunk_bytes <= limits_.owed_bytes_max
                              : owed_bytes_ + from.owed_bytes < limits_.window_bytes;
  if (from.turns.empty() || !has_credit)
    return false;

  const transfer_id number = from.turns.front();
  from.turns.pop_front();
  transfer& running = transfers_.at(number);
  const fetch& wanted = fetches_.at(*running.id);
  const auto size = std::min(limits_.chunk_bytes, wanted.size - running.asked);
  // Every pull names the site: waiting for the first answer would cost other sites a round trip.
  effects_.emplace_back(send_pull{running.channel,
                                  {.from = self_,
                                   .to = running.holder,
                                   .transfer = number,
                                   .id = *running.id,
                                   .offset = running.asked,
                                   .size = size,
                                   .site = wanted.may_share ? site_ : 0,
                                   .total = wanted.size}});
  running.asked += size;
  from.owed_bytes += size;
  owed_bytes_ += size;
  if (running.asked < wanted.size)
    from.turns.push_back(number);
  return true;
}

void transfer_planner::validate() const {
  std::map<peer_id, std::uint64_t> in_flight;
  for (const auto& [number, running] : transfers_) {
    in_flight[running.holder] += running.asked - running.received;
    if (!running.id) {
      require(running.asked > running.received, "a transfer without a fetch is owed something");
      continue;
    }
    const auto wanted = fetches_.find(*running.id);
    require(wanted != fetches_.end() && wanted->second.transfer == number &&
                wanted->second.received == running.received &&
                wanted->second.holders.front().peer == running.holder,
            "a fetch and its transfer agree");
    require(running.received <= running.asked && running.asked <= wanted->second.size,
            "a transfer stays inside its object");
  }
  for (const auto& [id, wanted] : fetches_)
    require(!wanted.holders.empty() &&
                (wanted.transfer == 0 || transfers_.contains(wanted.transfer)),
            "a fetch has a holder");
  for (const auto& [holder, bytes] : in_flight)
    require(lanes_.contains(holder) && lanes_.at(holder).owed_bytes >= bytes,
            "all that is in flight counts against the window");
  std::uint64_t owed = 0;
  for (const auto& [holder, from] : lanes_)
    owed += from.owed_bytes;
  require(owed == owed_bytes_ && owed <= limits_.owed_bytes_max, "the window is kept");
}

} // namespace roost::store
