#pragma once

#include "actors/channel/connection/key_pair.hpp"
#include "actors/federation/storage/disk.hpp"

// Keys and certificates in PEM files. These throw `invalid_request`, and name the file.

namespace roost::fl {

/// Of a public key, or of a certificate that is valid today.
channel::key_pointer read_public_key(const path& file);
channel::key_pointer read_private_key(const path& file);

} // namespace roost::fl
