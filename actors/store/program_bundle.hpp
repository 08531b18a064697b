#pragma once

#include "actors/os/descriptor.hpp"
#include "messages/wire/protocol.hpp"

#include <filesystem>
#include <optional>
#include <span>

// A program as an object: its executable and the shared libraries that are not the system's. It is
// named by its SHA-256 and its size, and fetched from its client like any other object.

namespace roost {

struct packed_program {
  std::string name;
  os::descriptor file;
};

/// Packs the running program. Throws `environment_failed`.
packed_program pack_own_program();

/// Packs the archive of a Python environment as a program, keeps it for as long as this process
/// lives, and gives its name. Throws `environment_failed`.
std::string keep_environment(std::string_view archive);
/// What `keep_environment` has kept under that name, if anything.
std::optional<packed_program> kept_environment(const std::string& name);

/// The object id and size that a program's name stands for, with no holders. Nothing if the name is
/// not a program's.
std::optional<wire::source> source_of_program(std::string_view name);

/// Writes `bin/EXECUTABLE` and `lib/` into a new directory. Throws `environment_failed` if the
/// bytes do not match the name's hash and size, or are for another architecture.
void unpack_program(std::string_view name, std::span<const std::byte> bytes,
                    const std::filesystem::path& directory);

} // namespace roost
