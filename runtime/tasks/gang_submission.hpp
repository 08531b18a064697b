#pragma once

#include "runtime/tasks/submission.hpp"

namespace roost {

/// Makes a gang of a call that has its arguments. Throws `invalid_request`.
void shape_as_gang(wire::task_spec& spec, wire::call& call, const gang_shape& shape);

/// The value is a list of the members' results. What `spec` throws, and what cannot
/// be sent, fails the future.
future_handle submit_gang(client_session& session, const std::function<wire::task_spec()>& spec,
                          const gang_shape& shape,
                          const std::function<void(value_writer)>& write_arguments,
                          std::function<void(const wire::output&)> on_output = {});

} // namespace roost
