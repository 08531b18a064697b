#pragma once

#include "messages/wire/protocol.hpp"

// What has changed in the rows of a journal since version 1.

namespace roost::journal {

/// Version 1 had a task's environment as one text. This moves it into its fields.
void migrate(wire::task_spec& spec);

} // namespace roost::journal
