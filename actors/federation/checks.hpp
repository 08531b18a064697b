#pragma once

#include <roost/error.hpp>
#include <roost/fl/strategy.hpp>

// What makes an update valid, and what may be done with valid ones. A fault is a phrase that names
// the tensor, or empty.

namespace roost::fl {

/// Keeps a weighted sum of 64-bit integers within 128 bits.
inline constexpr std::int64_t weight_max = std::int64_t{1} << 48;
inline constexpr std::size_t metrics_max = 256;
inline constexpr std::size_t metric_name_bytes_max = 128;
inline constexpr std::size_t text_metric_bytes_max = 4096;

/// Names, shapes and types. One floating-point type may stand for another.
std::string layout_fault(const tensors& model, const tensors& other);
/// The layout, and that every number is finite.
std::string tensor_fault(const tensors& model, const tensors& other);
std::string report_fault(std::int64_t num_examples, const metric_map& metrics,
                         const text_map& texts);
error rejection(const std::string& node, const std::string& fault);
/// An error as plain facts. Python would unpickle an exception object in it, and so run its
/// sender's code; and the object may hold a node's data.
error without_objects(const error& failure);

/// Each tensor of `other` in the order and with the type that it has in `model`.
tensors conformed(const tensors& model, const tensors& other);

/// `strategy::aggregate` for updates that have been checked. It leaves those that counted.
tensors aggregate_valid(strategy& method, const tensors& model, std::vector<update>& updates);

} // namespace roost::fl
