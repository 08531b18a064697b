#pragma once

#include "actors/nanny/environments/worker_program.hpp"
#include "messages/wire/protocol.hpp"

#include <filesystem>
#include <span>

namespace roost::nanny {

/// Clients' programs on this host's disk, by name. The nannies of one user may share it. Its calls
/// block, and throw roost::error or std::system_error.
class program_cache {
public:
  explicit program_cache(const std::filesystem::path& local_directory);

  [[nodiscard]] std::optional<worker_program> find(const std::string& name) const;
  /// Unpacks a program into the cache, removing the least recently used ones to make room.
  void add(const std::string& name, std::span<const std::byte> bundle) const;

private:
  void make_root() const;

  std::filesystem::path root_;
};

} // namespace roost::nanny
