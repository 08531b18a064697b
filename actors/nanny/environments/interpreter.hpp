#pragma once

#include "actors/nanny/environments/worker_program.hpp"
#include "messages/wire/protocol.hpp"

namespace roost::nanny {

/// A worker from the interpreter that `ROOST_PYTHON` names; else from the client's own path; else
/// from the Python that this program was installed into, or one on the PATH. The worker ends at
/// once, naming both versions, if its own differs. Blocks, and throws `environment_failed`.
worker_program find_interpreter(const wire::interpreter& wanted);

} // namespace roost::nanny
