#pragma once

#include "messages/wire/federation.hpp"

#include <roost/fl/app.hpp>

// The Gaussian mechanism on updates. The adaptive clip is that of Andrew et al. (2021): each update
// votes +1/2 if it is within the clip and -1/2 if not, and the votes get noise too. Integer tensors
// cannot take noise, so they stay as the model has them.

namespace roost::fl {

struct clipping {
  double factor; ///< Scales the update's difference from the model.
  double vote;
};

/// Standard deviations.
struct noise_levels {
  double update = 0;
  double vote = 0;
};

/// One or more updates as a model, and the mean of their votes.
struct noisy_mean {
  tensors model{};
  double vote = 0;
};

clipping clip(const tensors& model, const tensors& trained, const wire::fl_privacy& privacy);
noise_levels noise_of(const wire::fl_privacy& privacy);
/// Clips and sums the updates, adds the noise, and divides by `count`.
noisy_mean add_with_noise(const tensors& model, std::span<const update> updates,
                          const wire::fl_privacy& privacy, double count);
double next_clip(double clip, double mean_vote, double target_quantile);

} // namespace roost::fl
