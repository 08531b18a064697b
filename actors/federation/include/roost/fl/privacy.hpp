#pragma once

#include <cstdint>
#include <optional>

namespace roost::fl {

/// Limits what the models reveal about all the data of any one node. Each update's difference from
/// the model is scaled down to a length of at most `clip`, and Gaussian noise is added.
struct differential_privacy {
  double clip = 0;
  double noise_multiplier = 0; ///< The noise's standard deviation, as a multiple of `clip`.
  double delta = 0;
  std::optional<double> max_epsilon{}; ///< The run ends before a round that would pass it.
  /// Moves the clip from round to round, until this share of the updates is within it.
  std::optional<double> target_quantile{};
  bool at_node = false; ///< Each node adds all the noise, so that it need not trust the link.
};

/// The epsilon of so many rounds, if each node is in a round with the chance `sampling_rate`.
/// Throws `invalid_request`.
double epsilon_after(std::uint64_t rounds, double noise_multiplier, double delta,
                     double sampling_rate = 1);

/// What a node's owner demands of a run. The node refuses any other, and ends with `access_denied`.
struct requirements {
  bool privacy = false;
  bool secure_aggregation = false;
  /// Demands noise at the node, and bounds what the node spends in all runs with its directory.
  std::optional<double> max_epsilon{};
  double delta = 1e-5; ///< For `max_epsilon`.
};

} // namespace roost::fl
