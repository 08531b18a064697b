// The JSON of studies: what a trial's command prints, and what a record keeps.

#include "actors/study/json.hpp"
#include "tests/fuzz/harness.hpp"

#include <stdexcept>

namespace roost::fuzz {
namespace {

/// What is accepted can be written, and read again.
template <class Read>
void keep(std::string_view input, Read read) {
  std::optional<decltype(read(input))> found;
  try {
    found = read(input);
  } catch (const std::runtime_error&) {
    return;
  }
  read(study::to_json(*found));
}

} // namespace

std::vector<std::string> seeds() {
  return {R"({"epoch": 1, "loss": 0.3, "name": "a\"b", "ok": true})",
          R"({"a": NaN, "b": -Infinity, "c": nan, "d": "inf"})"};
}

void examine(std::string_view input) {
  keep(input, study::report_from_json);
  keep(input, study::params_from_json);
}

} // namespace roost::fuzz
