#pragma once

#include "actors/nanny/worker_process.hpp"

#include <optional>

namespace roost::tending {

/// The Python that a client runs in, which its workers must match.
struct interpreter {
  std::string version{}; ///< Major and minor, as in `3.11`.
  /// Keeps each client to workers of its own, where no other's modules have been imported.
  std::string client{};
  std::string executable{};
  std::string package_root{}; ///< The folder that holds the package `roost`.

  /// Its name as a task's environment.
  [[nodiscard]] std::string environment() const;
  /// Nothing if the environment is of another kind.
  static std::optional<interpreter> named(std::string_view environment);
};

/// A worker from the interpreter that `ROOST_PYTHON` names; else from the client's own path; else
/// from the Python that this program was installed into, or one on the PATH. The worker ends at
/// once, naming both versions, if its own differs. Blocks, and throws `environment_failed`.
worker_program find_interpreter(const interpreter& wanted);

} // namespace roost::tending
