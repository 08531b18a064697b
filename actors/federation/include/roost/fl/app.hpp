#pragma once

#include <roost/fl/tensors.hpp>

#include <functional>
#include <variant>

// What a node's owner writes.

namespace roost::fl {

using setting =
    std::variant<double, std::int64_t, bool, std::string, std::vector<double>,
                 std::vector<std::int64_t>, std::vector<bool>, std::vector<std::string>>;
using settings = std::map<std::string, setting>;
using metric_map = std::map<std::string, double>;
using text_map = std::map<std::string, std::string>;

/// What a node knows when it trains or evaluates.
struct context {
  std::string node{};
  std::uint32_t round = 0;
  settings config{};                     ///< From the link, for this round.
  settings parameters{};                 ///< From the node's owner.
  std::vector<std::uint64_t> examples{}; ///< In a simulation, its part of the data.
  tensors state{};      ///< The node's own. Changes are stored in one step with the result.
  tensors correction{}; ///< Under SCAFFOLD, add each to its tensor's gradient in every step.

  /// From `parameters`, or else from `config`. Throws `invalid_request` if it is in neither.
  [[nodiscard]] double number(const std::string& name) const;
  [[nodiscard]] std::string text(const std::string& name) const;
};

/// A node's trained model.
struct update {
  tensors model{};
  std::int64_t num_examples = 1; ///< Its weight.
  metric_map metrics{};
  std::string node{}; ///< The link fills this in.
  text_map texts{};   ///< Metrics that are no numbers. They are recorded for the node alone.
};

struct evaluation {
  std::int64_t num_examples = 0;
  metric_map metrics{};
  text_map texts{};
};

struct app_functions {
  std::function<update(tensors model, context&)> train{};
  std::function<evaluation(const tensors& model, context&)> evaluate{}; ///< Optional.
};

/// For each node, the indices of its examples. A seed gives the same on every platform.
using partition = std::vector<std::vector<std::uint64_t>>;

/// Shuffled parts whose sizes differ by at most one.
partition iid_partition(std::size_t examples, std::size_t nodes, std::uint64_t seed = 1);
/// Shares out each label by a draw from Dirichlet(alpha); a smaller alpha gives more skew. No node
/// is left without an example.
partition dirichlet_partition(std::span<const std::int64_t> labels, std::size_t nodes, double alpha,
                              std::uint64_t seed = 1);

} // namespace roost::fl
