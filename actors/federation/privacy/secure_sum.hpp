#pragma once

#include "actors/federation/privacy/clipping.hpp"

#include <algorithm>

// What link and nodes share of SecAgg+ (Bell et al. 2020, after Bonawitz et al. 2017). A node and
// its neighbours are its group.
//
//   keys    Each node sends two public keys.
//   shares  It splits its mask key and its own seed, and seals a share for each of its group.
//   work    It trains, and adds its own seed's mask and one for each neighbour. Two neighbours add
//           the same mask with opposite signs.
//   unmask  For each of its group it reveals one share: of the seed if that node is in the sum,
//           and else of the mask key. So the link can remove what does not cancel, and no more.

namespace roost::fl {

/// With two, each node could work out the other's update from the model.
inline constexpr std::size_t secure_nodes_min = 3;
inline constexpr std::size_t group_size_max = 65;

/// How many of a group must stay until the end.
inline std::size_t threshold_of(std::size_t group_size) {
  return std::max(secure_nodes_min, group_size / 2 + 1);
}

/// The name of the one tensor in a masked update.
inline constexpr const char* masked_name = "masked";

/// Zeros, in the layout of a masked update of this model.
tensors masked_layout(const tensors& model);
/// The update's weighted difference from the model, in fixed point. Throws `invalid_request` if
/// that could overflow the sum.
tensors encode_for_sum(const tensors& model, const update& trained, const wire::fl_work& work);

struct decoded_sum {
  noisy_mean mean{};
  std::int64_t weight = 0;
};

/// Adds the link's noise, if the work asks for that. Throws `invalid_request` if masks are left in
/// the sum of these `count` updates, or their weight is zero.
decoded_sum decode_sum(const tensors& model, std::span<const std::uint64_t> sum, std::size_t count,
                       const wire::fl_privacy& privacy);

/// Applies the mask that `node`, with this mask key, shares with `peer`.
void apply_pairwise_mask(std::span<std::uint64_t> words, const std::string& node,
                         const std::string& mask_secret, const wire::fl_peer& peer);

} // namespace roost::fl
