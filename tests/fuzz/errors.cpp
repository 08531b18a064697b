// Encoded errors. Any bytes give some error, which has a message and can be passed on.

#include "tests/fuzz/harness.hpp"

#include <roost/error.hpp>

namespace roost::fuzz {

std::vector<std::string> seeds() {
  const error_context whom{{1, 2}, "f", "w", "h", 3};
  const error cause = worker_crashed{whom, 9, 1, "tail", "why"};
  std::vector<std::string> all;
  for (const auto& each : std::vector<error>{
           task_failed{whom, "type", "text", "trace", 1}, memory_budget_exceeded{whom, 1, 2},
           time_limit_exceeded{whom, seconds{1}}, environment_failed{whom, "why", "tail"},
           serialization_failed{whom, "a", "b", "c"}, unschedulable{whom, "a", "b", {"c", "d"}},
           workers_unavailable{whom, {{"a", "b", "c", "d"}}}, quorum_not_met{whom, {{"a", "b"}}},
           dependency_failed{whom, gang_failed{whom, 1, actor_died{whom, cause, 2}}},
           version_mismatch{whom, "1", "2", "peer"}, limit_exceeded{whom, "what", 1, 2},
           wait_timed_out{whom, seconds{90}, "why"}, cancelled{whom, "why"}})
    all.push_back(encode_error(each));
  return all;
}

void examine(std::string_view input) {
  const auto found = decode_error(input);
  require(!found == input.empty());
  const auto passed_on = decode_error(encode_error(found));
  require(passed_on.kind() == found.kind() && passed_on.message() == found.message() &&
          passed_on.root_cause().kind() == found.root_cause().kind());
}

} // namespace roost::fuzz
