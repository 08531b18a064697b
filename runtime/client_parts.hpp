#pragma once

#include <roost/client.hpp>

namespace roost {

/// What a client submits through, and with. Both live as long as the client.
struct client_parts {
  client_session& session;
  const task_options& options;
};

template <>
struct detail::signature<client_parts*> {
  using result = client_parts;
};

/// As an instance of a member template, this may see the client's private members.
template <>
inline client_parts client::submit(client_parts* /*tag*/) const {
  return {*session_, options_};
}

inline client_parts parts_of(const client& cluster) {
  return cluster.submit(static_cast<client_parts*>(nullptr));
}

} // namespace roost
