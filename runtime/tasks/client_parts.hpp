#pragma once

#include <roost/client.hpp>

namespace roost {

/// A client's session and its task options. Both live as long as the client.
struct client_parts {
  client_session& session;
  const task_options& options;
};

inline client_parts parts_of(const client& cluster) {
  return {*cluster.session_, cluster.options_};
}

} // namespace roost
