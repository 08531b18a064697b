#include "actors/client/known_actors.hpp"

#include <algorithm>

namespace roost {

namespace {
constexpr std::size_t deaths_kept = 1024;
constexpr std::size_t incarnations_used_max = 1 << 16;
} // namespace

void death_log::add(wire::actor_news death) {
  kept_.push_back(std::move(death));
  for (; kept_.size() > deaths_kept; ++dropped_)
    kept_.pop_front();
}

wire::actor_news death_log::next(std::uint64_t& seen) const {
  if (seen < dropped_)
    throw error{limit_exceeded{{},
                               "the deaths that a monitor has not read",
                               deaths_kept,
                               deaths_kept + dropped_ - std::exchange(seen, dropped_)}};
  return kept_[seen++ - dropped_];
}

known_actors::actor& known_actors::add(object_id id, future_handle tree, std::size_t window) {
  auto& added = actors_.try_emplace(id, session_, id, window).first->second;
  added.tree = std::move(tree);
  if (const auto used = incarnations_used_.extract(id))
    added.calls.incarnation_used = used.mapped();
  return added;
}

known_actors::actor* known_actors::find(object_id id) {
  const auto found = actors_.find(id);
  return found != actors_.end() ? &found->second : nullptr;
}

bool known_actors::hear(const wire::actor_news& news) {
  auto* known = find(news.actor);
  if (known == nullptr)
    return false;
  known->calls.hear(news);
  known->ended = news.ended;
  if (news.death)
    known->deaths.add(news);
  mark_due(news.actor);
  return true;
}

void known_actors::answered(wire::answer& answer) {
  if (auto* known = find(answer.actor))
    known->calls.answered(answer);
  mark_due(answer.actor);
}

void known_actors::nanny_lost(const wire::peer_gone& gone) {
  for (auto& [id, known] : actors_)
    known.calls.nanny_lost(gone);
  mark_all_due();
}

void known_actors::synced(std::uint64_t number) {
  synced_ = std::max(synced_, number);
  mark_all_due();
}

void known_actors::fail_all(const error& why) {
  for (auto& [id, known] : actors_)
    known.calls.fail_all(why);
  mark_all_due();
}

void known_actors::mark_due(object_id id) {
  if (auto* known = find(id); known != nullptr && !std::exchange(known->is_due, true))
    due_.push_back(id);
}

void known_actors::mark_all_due() {
  for (const auto& [id, known] : actors_)
    if (!known.calls.empty())
      mark_due(id);
}

known_actors::forgotten known_actors::advance(bool remembers_incarnations) {
  forgotten gone;
  while (!due_.empty()) {
    const auto id = due_.back();
    due_.pop_back();
    auto* known = find(id);
    if (known == nullptr)
      continue;
    known->is_due = false;
    known->calls.advance(synced_);
    if (known->links > 0 || !known->calls.empty())
      continue;
    if (remembers_incarnations && known->calls.incarnation_used && !known->ended) {
      if (incarnations_used_.size() == incarnations_used_max)
        incarnations_used_.erase(incarnations_used_.begin());
      incarnations_used_[id] = known->calls.incarnation_used;
    }
    gone.emplace_back(id, std::move(known->tree));
    actors_.erase(id);
  }
  return gone;
}

object_id known_actors::needs_its_caller() const {
  const auto found = std::ranges::find_if(
      actors_, [](const auto& x) { return x.second.calls.needs_its_caller(); });
  return found != actors_.end() ? found->first : object_id{};
}

std::size_t known_actors::open_tells() const {
  std::size_t count = 0;
  for (const auto& [id, known] : actors_)
    count += known.calls.open_tells();
  return count;
}

void known_actors::withdraw_all(const error& why) {
  for (auto& [id, known] : actors_)
    known.calls.withdraw_all(why);
  mark_all_due();
}

} // namespace roost
