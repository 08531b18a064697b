#pragma once

#include <roost/fl/app.hpp>

namespace roost::fl {

/// Makes the next model from a round's updates. For one of your own, override `combine`.
class strategy {
public:
  virtual ~strategy() = default;

  /// Checks the updates, and combines them in an order that does not depend on theirs. Throws
  /// `invalid_request` for a bad update, naming node and tensor, or if the weights sum to zero;
  /// `state` is then unchanged.
  tensors aggregate(const tensors& model, std::vector<update> updates);

  /// Gets valid updates in a fixed order. Those that it erases do not count in the round's metrics.
  virtual tensors combine(const tensors& model, std::vector<update>& updates) = 0;
  /// May add to what the nodes are told each round.
  virtual void configure(settings& /*config*/) const {}
  /// A run that has left a `state` resumes only under the same name.
  [[nodiscard]] virtual std::string name() const { return "custom"; }
  /// The name with its parameters, for each round's record.
  [[nodiscard]] virtual std::string description() const { return name(); }
  /// Whether it works as well on one update that is the weighted mean of all. Secure aggregation,
  /// and noise at the link, give it no more than that.
  [[nodiscard]] virtual bool uses_only_the_mean() const { return false; }
  /// The fewest updates that it can combine. A run's quorum is raised to this.
  [[nodiscard]] virtual std::uint32_t updates_min() const { return 1; }
  /// SCAFFOLD's control variates, which nodes get beside the model.
  [[nodiscard]] virtual tensors controls(const tensors& /*model*/) const { return {}; }

  /// All that it remembers between rounds. The link stores it with each checkpoint.
  tensors state;
};

/// A strategy by Flower's names: `make_strategy("FedAdam", {{"eta", 0.1}})`. Tensors that match one
/// of the glob patterns in `buffers` are averaged, and kept out of a server optimiser. Throws
/// `invalid_request` for an unknown name or parameter, and lists the known ones.
std::shared_ptr<strategy> make_strategy(const std::string& name,
                                        const std::map<std::string, double>& parameters = {},
                                        std::vector<std::string> buffers = {});

} // namespace roost::fl
