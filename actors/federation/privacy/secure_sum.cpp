#include "actors/federation/privacy/secure_sum.hpp"

#include "actors/federation/differences.hpp"
#include "actors/federation/errors.hpp"
#include "actors/federation/privacy/primitives.hpp"

#include <cmath>

namespace roost::fl {

namespace {

constexpr double real_scale = 0x1p26;

/// After the model's elements come these. Each node adds 1 to the count, so a mask that is left in
/// the sum shows there.
enum trailer : std::uint8_t { weight_at, vote_at, count_at, trailer_words };

double scale_of(const block_place& at) {
  return is_real(at.values.type()) ? real_scale : 1;
}

double signed_value(std::uint64_t word) {
  return static_cast<double>(static_cast<std::int64_t>(word));
}

} // namespace

tensors masked_layout(const tensors& model) {
  return {{masked_name, array{dtype::uint64, {count_elements(model) + trailer_words}}}};
}

tensors encode_for_sum(const tensors& model, const update& trained, const wire::fl_work& work) {
  const bool is_private = work.privacy.clip > 0;
  const auto weight = is_private ? 1 : trained.num_examples;
  if (weight == 0) // It would count as one of the nodes among which the others hide.
    refuse("an update with no examples cannot be part of a secure sum");
  auto scaling = is_private ? clip(model, trained.model, work.privacy)
                            : clipping{static_cast<double>(weight), 0};
  const auto noise = work.privacy.at_node ? noise_of(work.privacy) : noise_levels{};
  const auto most = 0x1p63 / (work.round_size + 1.0);
  auto made = masked_layout(model);
  const auto words = made[masked_name].edit<std::uint64_t>();
  for_each_block(model, [&](const block_place& at, std::span<double> block) {
    if (is_private && !is_real(at.values.type()))
      return;
    add_difference(model, trained.model, scaling.factor, at, block);
    add_noise(block, noise.update);
    const auto scale = scale_of(at);
    for (std::size_t i = 0; i < block.size(); ++i) {
      const auto value = block[i] * scale;
      if (!(std::abs(value) < most))
        refuse("in the tensor '{}', a change times num_examples is over {:.3g}, which a secure sum "
               "of {} nodes cannot hold",
               at.name, most / scale, work.round_size);
      // Rounding towards zero keeps a clipped update within its clip.
      words[at.offset + i] = static_cast<std::uint64_t>(
          static_cast<std::int64_t>(is_private ? value : std::nearbyint(value)));
    }
  });
  add_noise({&scaling.vote, 1}, noise.vote);
  const auto last = words.last(trailer_words);
  last[weight_at] = static_cast<std::uint64_t>(weight);
  last[vote_at] = static_cast<std::uint64_t>(std::llround(scaling.vote * real_scale));
  last[count_at] = 1;
  return made;
}

decoded_sum decode_sum(const tensors& model, std::span<const std::uint64_t> sum, std::size_t count,
                       const wire::fl_privacy& privacy) {
  const auto last = sum.last(trailer_words);
  if (last[count_at] != count)
    refuse("the masks of the secure sum do not cancel, so a node has not followed the protocol; "
           "the model stays as it is");
  // Under differential privacy no node is trusted to weigh itself.
  const auto weight = static_cast<std::int64_t>(privacy.clip > 0 ? count : last[weight_at]);
  if (weight <= 0)
    refuse("the total weight of the {} updates is zero, so the model stays as it is", count);
  const auto total = static_cast<double>(weight);
  const auto noise = privacy.at_node ? noise_levels{} : noise_of(privacy);
  decoded_sum made{{.vote = signed_value(last[vote_at]) / real_scale / total}, weight};
  add_noise({&made.mean.vote, 1}, noise.vote / total);
  made.mean.model = moved(model, [&](const block_place& at, std::span<double> step) {
    const auto divisor = scale_of(at) * total;
    for (std::size_t i = 0; i < step.size(); ++i)
      step[i] = signed_value(sum[at.offset + i]) / divisor;
    if (is_real(at.values.type()))
      add_noise(step, noise.update / total);
  });
  return made;
}

void apply_pairwise_mask(std::span<std::uint64_t> words, const std::string& node,
                         const std::string& mask_secret, const wire::fl_peer& peer) {
  apply_mask(words, agree(mask_secret, peer.mask_key, "roost mask"), node > peer.node);
}

} // namespace roost::fl
