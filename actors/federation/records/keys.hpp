#pragma once

#include "actors/federation/storage/disk.hpp"

#include <map>

// A link keeps each node's key in `keys/NODE`. In the handshake a key is named `NODE:ID`, so that a
// node that is invited again does not revive the channels of its old key.

namespace roost::fl {

struct invitation {
  std::string node{};
  std::string key_name{};
  std::string key{}; ///< Shared with the link; or with `node_key`, the link's fingerprint.
  std::vector<std::string> addresses{};
  std::string node_key{}; ///< The fingerprint of the node's own key, if it has one.
};

/// Throws `invalid_request`, naming the file and what is wrong with it, or `version_mismatch`.
invitation read_invitation(const path& file);

/// Sorted.
std::vector<std::string> invited_nodes(const path& directory);

/// What the folder `keys` held at one time.
struct issued_keys {
  std::vector<std::string> nodes{};          ///< Sorted.
  std::map<std::string, std::string> keys{}; ///< By the keys' names.
  std::map<std::string, error> unreadable{}; ///< By the nodes' names.
};

issued_keys read_keys(const path& directory);
/// Whether `invite` can have given a key this name.
bool is_key_name(const std::string& key_name);
inline std::string node_of(const std::string& key_name) {
  return key_name.substr(0, key_name.find(':'));
}

} // namespace roost::fl
