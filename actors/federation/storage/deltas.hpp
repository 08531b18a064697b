#pragma once

#include <roost/fl/run.hpp>

// An update as its difference from the model, in few bits. A tensor NAME becomes `delta/NAME`, with
// one factor in `scale/NAME` for each run of elements, or else stays as `whole/NAME`: integers, and
// short vectors such as variances, which rounding could make negative.

namespace roost::fl {

/// A file of such parts has this key among its metadata.
inline constexpr const char* deltas_note = "roost_deltas";

/// Encodes `trained` as its difference from `model`. `residual` is what rounding has left out of
/// earlier updates: it is added in, and then replaced by what this one leaves out.
tensors compress(const tensors& model, const tensors& trained, compression how, tensors& residual);
/// Undoes `compress`. Throws `invalid_request` with the fault if the parts do not fit the model.
tensors expand(const tensors& model, const tensors& parts);

} // namespace roost::fl
