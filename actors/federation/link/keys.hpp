#pragma once

#include "actors/federation/storage/disk.hpp"

// A link keeps each node's key in `keys/NODE`. In the handshake a key is named `NODE:ID`, so that a
// node that is invited again does not revive the channels of its old key.

namespace roost::fl {

struct invitation {
  std::string node{};
  std::string key_name{};
  std::string key{};
  std::vector<std::string> addresses{};
};

/// Throws `invalid_request`, naming the file and what is wrong with it, or `version_mismatch`.
invitation read_invitation(const path& file);

/// Sorted.
std::vector<std::string> invited_nodes(const path& directory);
/// Nothing if it was never issued, or has been revoked.
std::optional<std::string> find_key(const path& directory, const std::string& key_name);
std::string node_of(const std::string& key_name);

} // namespace roost::fl
