#pragma once

#include <roost/fl/strategy.hpp>

// SCAFFOLD (Karimireddy et al. 2020), with its second way to estimate a control variate. A control
// variate is a mean gradient: each node has its own, and the link has their weighted mean. They
// travel with the model and the updates, as tensors whose names have a prefix.

namespace roost::fl {

inline constexpr std::string_view control_prefix = "roost.control/";

std::shared_ptr<strategy> make_scaffold();

/// What the link has sent, taken apart. Control variates are named like the model's tensors.
struct model_and_controls {
  tensors model{};
  tensors controls{};
};

model_and_controls separate_controls(const tensors& sent);
tensors with_controls(tensors model, const tensors& controls);

/// For a node: the link's control variates less its own, of which it has none at first.
tensors correction_of(const tensors& links, const tensors& own);
/// The node's next ones. Throws `invalid_request` unless the update says how far it stepped.
tensors next_controls(const tensors& model, const update& trained, const tensors& correction);

} // namespace roost::fl
