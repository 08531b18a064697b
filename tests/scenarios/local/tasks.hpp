#pragma once

#include "tests/scenarios/support/outcomes.hpp"
#include "tests/scenarios/support/processes.hpp"
#include "tests/scenarios/support/scratch.hpp"

#include <roost/roost.hpp>

// The tasks that several topics share. Each notes its runs in `run_file`.

namespace roost::scenario {

long square(long n);
long counted_square(long n, const std::string& run_file);
/// Returns `n` once the gate is open.
long gated(long n, const std::string& run_file, const std::string& gate);
std::string repeated(char letter, std::uint64_t count);

/// How a task comes to a bad end.
enum class fate : std::uint8_t { throws, segfaults, exits_with_3, eats_memory, stalls };

long meet(fate end, const std::string& run_file);
/// First starts a child and a grandchild in a session of its own, which both ignore SIGTERM and
/// note themselves in `family_file`.
long meet_with_family(fate end, const std::string& run_file, const std::string& family_file);

} // namespace roost::scenario
