#pragma once

#include "actors/client/client_session.hpp"

#include <map>

namespace roost {

/// The values that a task's arguments stand for. Stored ones are mapped when first read, and stay
/// so for as long as this lives. One that did not come along, as with a call, is fetched.
class task_inputs : public session_context {
public:
  task_inputs(client_session& owner, std::vector<wire::input>& inputs);
  std::span<const std::byte> input(object_id id) override;

private:
  const std::vector<wire::input>& inputs_;
  std::map<object_id, os::mapping> mappings_;
  std::map<object_id, opened_value> fetched_;
};

} // namespace roost
