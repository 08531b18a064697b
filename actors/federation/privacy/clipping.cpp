#include "actors/federation/privacy/clipping.hpp"

#include "actors/federation/differences.hpp"
#include "actors/federation/privacy/primitives.hpp"

#include <cmath>

namespace roost::fl {

namespace {

/// The votes' share of each round's privacy budget.
constexpr double vote_share = 0.1;
constexpr double clip_learning_rate = 0.2;

} // namespace

clipping clip(const tensors& model, const tensors& trained, const wire::fl_privacy& privacy) {
  const auto length = distance(model, trained);
  const bool within = length <= privacy.clip;
  return {within ? 1 : privacy.clip / length, !privacy.adaptive ? 0 : within ? 0.5 : -0.5};
}

noise_levels noise_of(const wire::fl_privacy& privacy) {
  const auto multiplier = privacy.noise_multiplier;
  if (!privacy.adaptive)
    return {multiplier * privacy.clip};
  return {multiplier * privacy.clip / std::sqrt(1 - vote_share),
          multiplier * 0.5 / std::sqrt(vote_share)};
}

noisy_mean add_with_noise(const tensors& model, std::span<const update> updates,
                          const wire::fl_privacy& privacy, double count) {
  const auto noise = noise_of(privacy);
  noisy_mean made;
  std::vector<double> factors;
  for (const auto& each : updates) {
    const auto [factor, vote] = clip(model, each.model, privacy);
    factors.push_back(factor / count);
    made.vote += vote / count;
  }
  add_noise({&made.vote, 1}, noise.vote / count);
  made.model = moved(model, [&](const block_place& at, std::span<double> step) {
    if (!is_real(at.values.type()))
      return;
    for (std::size_t i = 0; i < updates.size(); ++i)
      if (factors[i] > 0) // Or else the difference has overflowed.
        add_difference(model, updates[i].model, factors[i], at, step);
    add_noise(step, noise.update / count);
  });
  return made;
}

double next_clip(double clip, double mean_vote, double target_quantile) {
  const auto share_within = std::clamp(mean_vote + 0.5, 0.0, 1.0);
  return std::clamp(clip * std::exp(clip_learning_rate * (target_quantile - share_within)), 1e-12,
                    1e12);
}

} // namespace roost::fl
