#pragma once

#include "actors/federation/privacy/secure_sum.hpp"

namespace roost::fl {

/// The link's steps of a secure round, on the record that it stores between them.
class secure_round {
public:
  /// Each node's answer to the open step.
  using answers = std::map<std::string, std::vector<wire::fl_peer>>;

  explicit secure_round(wire::fl_open_round& record) : record_{record}, ring_{record.ring} {}

  /// After the step `keys`: the nodes that are asked in the open step, and what each is told.
  [[nodiscard]] answers requests() const;
  /// The fewest answers with which the round can go on.
  [[nodiscard]] std::size_t threshold() const;
  /// Why an answer cannot be used; empty if it can.
  [[nodiscard]] std::string fault_in(const std::string& node,
                                     const std::vector<wire::fl_peer>& answer) const;
  /// Closes any step but the last, and opens the next.
  void advance(const answers& given);
  /// Removes the masks from the sum, and returns how many updates it holds. Throws
  /// `quorum_not_met` if too few of some group have answered.
  std::size_t unmask(const answers& given, std::span<std::uint64_t> sum) const;

private:
  [[nodiscard]] std::vector<const wire::fl_secure_member*> group_of(std::size_t place) const;

  wire::fl_open_round& record_;
  std::vector<wire::fl_secure_member>& ring_;
};

} // namespace roost::fl
