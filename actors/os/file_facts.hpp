#pragma once

#include <optional>

#include <fcntl.h>
#include <sys/stat.h>

namespace roost::os {

/// What `statx` says, from the cache of a network file system, so without waiting for its server.
/// Where a sandbox refuses that call, it is what `fstatat` says, which lacks the time of birth.
std::optional<struct statx> file_facts(int folder, const char* name, int flags);

} // namespace roost::os
