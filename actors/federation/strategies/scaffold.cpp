#include "actors/federation/strategies/scaffold.hpp"

#include "actors/federation/differences.hpp"
#include "actors/federation/errors.hpp"
#include "actors/federation/strategies/averages.hpp"

#include <cmath>

namespace roost::fl {

namespace {

constexpr std::string_view weight_prefix = "weight/";

tensors zeros_like_reals(const tensors& model) {
  tensors zeros;
  for (const auto& [name, values] : model)
    if (is_real(values.type()))
      zeros[name] = array{values.type(), values.shape()};
  return zeros;
}

/// It keeps each node's newest control variates, so their mean stays right when a node misses a
/// round that it has trained for.
class scaffold final : public strategy {
  [[nodiscard]] std::string name() const override { return "Scaffold"; }

  tensors combine(const tensors& model, std::vector<update>& updates) override {
    for (const auto& each : updates) {
      const auto own = separate_controls(each.model).controls;
      if (own.empty())
        refuse("Scaffold needs the nodes' control variates, which only a link gets");
      state[std::string{weight_prefix} + each.node] =
          tensor<std::int64_t>{{1}, {each.num_examples}};
      for (const auto& [name, values] : own)
        state["control/" + each.node + '/' + name] = values;
    }
    tensors next;
    for (const auto& [name, values] : model)
      next[name] = weighted_mean(updates, name, values);
    return next;
  }

  [[nodiscard]] tensors controls(const tensors& model) const override {
    auto mean = zeros_like_reals(model);
    std::vector<update> nodes;
    for (const auto& [key, weight] : state)
      if (key.starts_with(weight_prefix)) {
        nodes.push_back({.num_examples = weight.values<std::int64_t>()[0]});
        for (const auto& [name, unused] : mean)
          nodes.back().model[name] =
              state.at("control/" + key.substr(weight_prefix.size()) + '/' + name);
      }
    if (!nodes.empty())
      for (const auto& [name, like] : mean)
        mean[name] = weighted_mean(nodes, name, like);
    return mean;
  }
};

} // namespace

std::shared_ptr<strategy> make_scaffold() {
  return std::make_shared<scaffold>();
}

model_and_controls separate_controls(const tensors& sent) {
  model_and_controls parts;
  for (const auto& [name, values] : sent)
    if (name.starts_with(control_prefix))
      parts.controls[name.substr(control_prefix.size())] = values;
    else
      parts.model[name] = values;
  return parts;
}

tensors with_controls(tensors model, const tensors& controls) {
  for (const auto& [name, values] : controls)
    model[std::string{control_prefix} + name] = values;
  return model;
}

tensors correction_of(const tensors& links, const tensors& own) {
  if (own.empty())
    return links;
  return moved(zeros_like_reals(links), [&](const block_place& at, std::span<double> step) {
    add_difference(own, links, 1, at, step);
  });
}

tensors next_controls(const tensors& model, const update& trained, const tensors& correction) {
  const auto metric = [&](const char* name) {
    return trained.metrics.contains(name) ? trained.metrics.at(name) : 0;
  };
  const auto stride = metric("steps") * metric("learning_rate");
  if (!(stride > 0 && std::isfinite(stride)))
    refuse("Scaffold needs its metrics 'steps' and 'learning_rate', both over 0");
  // The mean of the gradients that it used, less the correction that was added to them.
  const auto zeros = zeros_like_reals(correction);
  return moved(zeros, [&](const block_place& at, std::span<double> step) {
    add_difference(trained.model, model, 1 / stride, at, step);
    add_difference(correction, zeros, 1, at, step);
  });
}

} // namespace roost::fl
