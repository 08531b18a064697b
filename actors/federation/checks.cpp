#include "actors/federation/checks.hpp"

#include "actors/federation/errors.hpp"
#include "actors/federation/numbers.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstring>

namespace roost::fl {

namespace {

constexpr std::size_t name_bytes_shown = 200;

/// Floating-point sums depend on their order, so nameless updates go by their contents.
bool comes_before(const tensors& model, const update& a, const update& b) {
  if (a.node != b.node || a.num_examples != b.num_examples)
    return std::tie(a.node, a.num_examples) < std::tie(b.node, b.num_examples);
  for (const auto& [name, unused] : model) {
    const auto& left = a.model.at(name);
    const auto& right = b.model.at(name);
    if (left.type() != right.type())
      return left.type() < right.type();
    if (left.size() == 0)
      continue;
    if (const int order =
            std::memcmp(left.bytes().data(), right.bytes().data(), left.bytes().size());
        order != 0)
      return order < 0;
  }
  return false;
}

} // namespace

std::string layout_fault(const tensors& model, const tensors& other) {
  for (const auto& [name, expected] : model) {
    if (!other.contains(name))
      return fmt::format("the tensor '{}' is missing", name);
    const auto& found = other.at(name);
    if (found.shape() != expected.shape())
      return fmt::format("the tensor '{}' has the shape [{}], and the model's has [{}]", name,
                         fmt::join(found.shape(), ", "), fmt::join(expected.shape(), ", "));
    if (found.type() != expected.type() && !(is_real(found.type()) && is_real(expected.type())))
      return fmt::format("the tensor '{}' holds {}, and the model's holds {}", name,
                         to_string(found.type()), to_string(expected.type()));
  }
  for (const auto& [name, unused] : other)
    if (!model.contains(name))
      return fmt::format("the tensor '{}' is not in the model", name.substr(0, name_bytes_shown));
  return {};
}

std::string tensor_fault(const tensors& model, const tensors& other) {
  if (auto fault = layout_fault(model, other); !fault.empty())
    return fault;
  for (const auto& [name, values] : other)
    if (!all_finite(converted(values, model.at(name).type())))
      return fmt::format("the tensor '{}' holds NaN or infinity", name);
  return {};
}

std::string report_fault(std::int64_t num_examples, const metric_map& metrics,
                         const text_map& texts) {
  if (num_examples < 0)
    return fmt::format("its weight, num_examples, is negative: {}", num_examples);
  if (num_examples > weight_max)
    return fmt::format("its weight, num_examples, is {}, and the limit is 2^48", num_examples);
  if (const auto count = metrics.size() + texts.size(); count > metrics_max)
    return fmt::format("it has {} metrics, and the limit is {}", count, metrics_max);
  std::size_t longest_name = 0;
  std::size_t longest_text = 0;
  for (const auto& [name, unused] : metrics)
    longest_name = std::max(longest_name, name.size());
  for (const auto& [name, text] : texts) {
    longest_name = std::max(longest_name, name.size());
    longest_text = std::max(longest_text, text.size());
  }
  if (longest_name > metric_name_bytes_max)
    return fmt::format("a metric's name has {} bytes, and the limit is {}", longest_name,
                       metric_name_bytes_max);
  if (longest_text > text_metric_bytes_max)
    return fmt::format("a metric's text has {} bytes, and the limit is {}", longest_text,
                       text_metric_bytes_max);
  return {};
}

error rejection(const std::string& node, const std::string& fault) {
  return invalid_request{{}, fmt::format("the update of node {} is rejected: {}", node, fault)};
}

error without_objects(const error& failure) {
  auto root = failure.root_cause();
  if (!root.is<task_failed>())
    return root;
  auto facts = *root.get_if<task_failed>();
  facts.object = {};
  return facts;
}

tensors conformed(const tensors& model, const tensors& other) {
  tensors made;
  for (const auto& [name, expected] : model)
    made[name] = converted(other.at(name), expected.type());
  return made;
}

tensors aggregate_valid(strategy& method, const tensors& model, std::vector<update>& updates) {
  std::sort(updates.begin(), updates.end(),
            [&](const update& a, const update& b) { return comes_before(model, a, b); });
  if (std::ranges::all_of(updates, [](const update& each) { return each.num_examples == 0; }))
    refuse("the total weight of the {} updates is zero, so the model stays as it is; report the "
           "number of examples that each node trained on",
           updates.size());
  auto before = method.state;
  try {
    const auto next = users_code("the strategy", [&] { return method.combine(model, updates); });
    if (const auto fault = tensor_fault(model, next); !fault.empty())
      refuse("the strategy {} gave a bad model, so the model stays as it is: {}", method.name(),
             fault);
    return conformed(model, next);
  } catch (...) {
    method.state = std::move(before);
    throw;
  }
}

tensors strategy::aggregate(const tensors& model, std::vector<update> updates) {
  for (std::size_t i = 0; i < updates.size(); ++i) {
    const auto& each = updates[i];
    auto fault = report_fault(each.num_examples, each.metrics, each.texts);
    if (fault.empty())
      fault = tensor_fault(model, each.model);
    if (!fault.empty())
      throw rejection(each.node.empty() ? fmt::format("#{}", i) : each.node, fault);
  }
  return aggregate_valid(*this, model, updates);
}

} // namespace roost::fl
