#pragma once

#include "actors/channel/hub.hpp"
#include "actors/federation/records/keys.hpp"

namespace roost::fl {

/// Finds a node's way to its link. All of it throws `invalid_request`.
class node_route {
public:
  /// `key_file` has the node's private key, if it was invited with the public one. `proxy` is a URL
  /// or `none`; if it is empty, HTTPS_PROXY and NO_PROXY decide.
  node_route(const path& invitation_file, const std::string& key_file, const std::string& proxy);

  /// Reads the files anew.
  [[nodiscard]] route find() const;

private:
  path invitation_;
  path key_file_;
  std::string proxy_;
  /// For a proxy from the environment: the hosts that are dialled directly.
  std::optional<std::string> exempt_;
};

} // namespace roost::fl
