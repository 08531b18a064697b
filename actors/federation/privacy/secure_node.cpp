#include "actors/federation/privacy/secure_node.hpp"

#include "actors/federation/errors.hpp"
#include "actors/federation/privacy/primitives.hpp"

#include <set>

namespace roost::fl {

namespace {

using peer_list = std::vector<wire::fl_peer>;

/// A node's share for another is one of its mask key, and then one of its seed.
constexpr std::size_t half_share_bytes = secret_bytes + 1;

/// Two updates under the same masks would reveal their difference, and two answers to `unmask`
/// could reveal one update. So each step follows the one before it, once.
void advance(wire::fl_secrets& secrets, const wire::fl_task& task, wire::fl_step before) {
  auto expected = task;
  expected.step = before;
  if (secrets.last != expected)
    refuse("it has not done the step before this one of the secure round, or has done this one");
  secrets.last = task;
}

std::string sealing_key(const wire::fl_secrets& secrets, const wire::fl_peer& peer,
                        const std::string& from, const std::string& to) {
  return agree(secrets.cipher_secret, peer.cipher_key, fmt::format("roost share {} {}", from, to));
}

void require_threshold(const wire::fl_secrets& secrets, std::size_t left) {
  if (const auto needed = threshold_of(secrets.group.size()); left < needed)
    refuse("only {} nodes of its group are left in the secure sum, which needs {}", left, needed);
}

peer_list make_keys(const std::string& node, const wire::fl_task& task, wire::fl_secrets& secrets) {
  secrets = {task, random_secret(), random_secret(), random_secret()};
  return {{node, public_key_of(secrets.cipher_secret), public_key_of(secrets.mask_secret)}};
}

peer_list make_shares(const std::string& node, const wire::fl_work& work,
                      wire::fl_secrets& secrets) {
  advance(secrets, work.task, wire::fl_step::keys);
  auto& group = secrets.group = work.peers;
  std::set<std::string> distinct;
  for (const auto& each : group)
    distinct.insert({each.node, each.cipher_key, each.mask_key});
  if (group.size() > group_size_max || distinct.size() != 3 * group.size() ||
      std::ranges::count(group, node, &wire::fl_peer::node) != 1)
    refuse("its group in the secure round is too large, repeats a name or a key, or lacks it");
  require_threshold(secrets, group.size());
  const auto threshold = threshold_of(group.size());
  const auto of_key = split_secret(secrets.mask_secret, group.size(), threshold);
  const auto of_seed = split_secret(secrets.seed, group.size(), threshold);
  peer_list sealed;
  for (std::size_t i = 0; i < group.size(); ++i) {
    auto& peer = group[i];
    const auto share = of_key[i] + of_seed[i];
    peer.share = peer.node == node ? share : "";
    if (peer.node != node)
      sealed.push_back(
          {.node = peer.node, .share = seal(sealing_key(secrets, peer, node, peer.node), share)});
  }
  return sealed;
}

peer_list reveal_shares(const std::string& node, const wire::fl_work& work,
                        wire::fl_secrets& secrets) {
  advance(secrets, work.task, wire::fl_step::work);
  const auto is_in_sum = [&](const std::string& name) {
    return std::ranges::count(work.peers, name, &wire::fl_peer::node) > 0;
  };
  peer_list revealed;
  std::size_t in_sum = 0;
  for (const auto& peer : secrets.group)
    if (!peer.share.empty()) {
      in_sum += is_in_sum(peer.node) ? 1 : 0;
      revealed.push_back({.node = peer.node,
                          .share = peer.share.substr(is_in_sum(peer.node) ? half_share_bytes : 0,
                                                     half_share_bytes)});
    }
  require_threshold(secrets, is_in_sum(node) ? in_sum : 0);
  secrets = {work.task};
  return revealed;
}

} // namespace

peer_list answer_step(const std::string& node, const wire::fl_work& work,
                      wire::fl_secrets& secrets) {
  if (work.task.step == wire::fl_step::keys)
    return make_keys(node, work.task, secrets);
  return (work.task.step == wire::fl_step::shares ? make_shares : reveal_shares)(node, work,
                                                                                 secrets);
}

void receive_shares(const std::string& node, const wire::fl_work& work, wire::fl_secrets& secrets) {
  advance(secrets, work.task, wire::fl_step::shares);
  std::size_t left = 1;
  for (auto& peer : secrets.group) {
    const auto sent = std::ranges::find(work.peers, peer.node, &wire::fl_peer::node);
    if (peer.node == node || sent == work.peers.end())
      continue;
    peer.share = unseal(sealing_key(secrets, peer, peer.node, node), sent->share).value_or("");
    if (peer.share.size() != 2 * half_share_bytes)
      refuse("the share from node {} cannot be opened", peer.node);
    ++left;
  }
  require_threshold(secrets, left);
}

void mask(const std::string& node, const wire::fl_secrets& secrets, tensors& encoded) {
  const auto words = encoded[masked_name].edit<std::uint64_t>();
  apply_mask(words, secrets.seed, false);
  for (const auto& peer : secrets.group)
    if (peer.node != node && !peer.share.empty())
      apply_pairwise_mask(words, node, secrets.mask_secret, peer);
}

} // namespace roost::fl
