#pragma once

#include "actors/worker/task_inputs.hpp"

namespace roost {

/// The context for decoding a future's value. A gang's value refers to its members' results, which
/// this fetches.
class result_context : public task_inputs {
public:
  /// `parts` are the objects that the value refers to.
  result_context(client_session& owner, std::span<const object_id> parts)
      : task_inputs{owner, no_inputs()}, parts_{parts} {}

  std::span<const std::byte> input(object_id id) override {
    // All are asked for at once, so that each does not cost a round trip.
    for (const auto each : std::exchange(parts_, {}))
      asked_.push_back(session.adopt(each));
    return task_inputs::input(id);
  }

private:
  static std::vector<wire::input>& no_inputs() {
    static std::vector<wire::input> none;
    return none;
  }

  std::span<const object_id> parts_;
  std::vector<future_handle> asked_;
};

} // namespace roost
