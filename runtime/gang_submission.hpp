#pragma once

#include "runtime/submission.hpp"

namespace roost {

/// The value is a list of references to the members' results. What `spec` throws, and what cannot
/// be sent, fails the future.
future_handle submit_gang(client_session& session, const std::function<wire::task_spec()>& spec,
                          const gang_shape& shape,
                          const std::function<void(value_writer)>& write_arguments,
                          std::function<void(const wire::output&)> on_output = {});

} // namespace roost
