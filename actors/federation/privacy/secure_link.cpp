#include "actors/federation/privacy/secure_link.hpp"

#include "actors/federation/errors.hpp"
#include "actors/federation/privacy/primitives.hpp"

namespace roost::fl {

namespace {

using enum wire::fl_step;

const wire::fl_peer* entry_for(const std::vector<wire::fl_peer>& list, const std::string& node) {
  const auto found = std::ranges::find(list, node, &wire::fl_peer::node);
  return found == list.end() ? nullptr : &*found;
}

bool is_usable_key(const std::string& key) try {
  return !agree(random_secret(), key, "test").empty();
} catch (const error&) {
  return false;
}

} // namespace

std::vector<const wire::fl_secure_member*> secure_round::group_of(std::size_t place) const {
  const auto size = std::min(ring_.size(), group_size_max);
  std::vector<const wire::fl_secure_member*> group;
  group.reserve(size);
  for (std::size_t i = 0; i < size; ++i)
    group.push_back(&ring_[(place + ring_.size() - size / 2 + i) % ring_.size()]);
  return group;
}

std::size_t secure_round::threshold() const {
  return threshold_of(std::min(ring_.size(), group_size_max));
}

secure_round::answers secure_round::requests() const {
  answers made;
  for (std::size_t place = 0; place < ring_.size(); ++place) {
    const auto& member = ring_[place];
    if ((record_.step == work && member.shares.empty()) ||
        (record_.step == wire::fl_step::unmask && !member.in_sum))
      continue;
    auto& told = made[member.keys.node];
    for (const auto* peer : group_of(place))
      if (record_.step == shares)
        told.push_back(peer->keys);
      else if (record_.step == wire::fl_step::unmask && peer->in_sum)
        told.push_back({peer->keys.node});
      else if (const auto* sealed = entry_for(peer->shares, member.keys.node);
               record_.step == work && sealed != nullptr)
        told.push_back({.node = peer->keys.node, .share = sealed->share});
  }
  return made;
}

std::string secure_round::fault_in(const std::string& node,
                                   const std::vector<wire::fl_peer>& answer) const {
  if (record_.step == work)
    return {};
  if (record_.step == keys)
    return answer.size() == 1 && answer[0].node == node && answer[0].share.empty() &&
                   is_usable_key(answer[0].cipher_key) && is_usable_key(answer[0].mask_key)
               ? ""
               : "its public keys cannot be used";
  const auto place = std::ranges::find(ring_, node, [](auto& each) { return each.keys.node; });
  const auto bytes =
      record_.step == shares ? 2 * (secret_bytes + 1) + seal_overhead_bytes : secret_bytes + 1;
  std::size_t expected = 0;
  for (const auto* peer : group_of(static_cast<std::size_t>(place - ring_.begin()))) {
    if (record_.step == shares ? peer->keys.node == node : peer->shares.empty())
      continue;
    ++expected;
    if (const auto* given = entry_for(answer, peer->keys.node);
        given == nullptr || given->share.size() != bytes)
      return "it lacks the share of node " + peer->keys.node;
  }
  return answer.size() == expected ? "" : "it has shares that were not asked for";
}

void secure_round::advance(const answers& given) {
  if (record_.step == keys) {
    std::multimap<double, wire::fl_secure_member> shuffled;
    for (const auto& [node, answer] : given)
      shuffled.emplace(random_fraction(), wire::fl_secure_member{answer.at(0)});
    for (auto& [order, member] : shuffled)
      ring_.push_back(std::move(member));
  } else {
    for (auto& member : ring_)
      if (const auto answer = given.find(member.keys.node); answer != given.end()) {
        if (record_.step == shares)
          member.shares = answer->second;
        else
          member.in_sum = true;
      }
  }
  record_.step = record_.step == keys     ? shares
                 : record_.step == shares ? work
                                          : wire::fl_step::unmask;
}

std::size_t secure_round::unmask(const answers& given, std::span<std::uint64_t> sum) const {
  std::size_t count = 0;
  for (std::size_t place = 0; place < ring_.size(); ++place) {
    const auto& member = ring_[place];
    if (member.shares.empty())
      continue;
    const auto group = group_of(place);
    std::vector<std::string> pieces;
    quorum_not_met failure;
    for (const auto* peer : group)
      if (const auto answer = given.find(peer->keys.node); answer == given.end())
        failure.missing.push_back({peer->keys.node, "it is needed to unmask the secure sum"});
      else if (pieces.size() < threshold())
        pieces.push_back(entry_for(answer->second, member.keys.node)->share);
    if (pieces.size() < threshold())
      throw error{failure};
    const auto secret = join_secret(pieces);
    if (member.in_sum) {
      apply_mask(sum, secret, true);
      ++count;
      continue;
    }
    // Adds the masks that the missing node would have added, which cancel its neighbours'.
    for (const auto* peer : group)
      if (peer->in_sum)
        apply_pairwise_mask(sum, member.keys.node, secret, peer->keys);
  }
  return count;
}

} // namespace roost::fl
