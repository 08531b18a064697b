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
