#pragma once

#include <roost/fl/run.hpp>

// An update as its difference from the model, in few bits. A tensor NAME becomes `delta/NAME`, with
// one factor in `scale/NAME` for each run of elements, or else stays as `whole/NAME`: integers, and
// short vectors such as variances, which rounding could make negative.

namespace roost::fl {

/// A file of such parts has this key among its metadata.
inline constexpr const char* deltas_note = "roost_deltas";

/// `residual` is what earlier updates have left out. It is added, and then replaced.
tensors compress(const tensors& model, const tensors& trained, compression how, tensors& residual);
/// Throws `invalid_request` with the fault if the parts do not fit the model.
tensors expand(const tensors& model, const tensors& parts);

} // namespace roost::fl
