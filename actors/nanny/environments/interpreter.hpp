#pragma once

#include "actors/nanny/environments/worker_program.hpp"
#include "messages/wire/protocol.hpp"

namespace roost::nanny {

/// The command that starts a Python worker. It uses the interpreter that `ROOST_PYTHON` names; else
/// the client's own path; else the Python that this program was installed into, or one on the PATH.
/// The worker exits at once, naming both versions, if its version differs from the client's.
/// Blocks, and throws `environment_failed`.
worker_program find_interpreter(const wire::interpreter& wanted);

/// What `roost._environments.building` has made of an environment's archive.
struct built_environment {
  std::string python{};
  std::string folder{}; ///< The working folder, if one was shipped.
  bool is_virtual = false;
};

/// The command that builds it in that folder, given what `find_interpreter` has found.
worker_program builder_command(worker_program python, const std::string& archive,
                               const std::string& cache);
worker_program worker_in(const built_environment& built, const wire::interpreter& wanted);

} // namespace roost::nanny
