// Sizes, times and ids. What is read must be printed so that it reads nearly the same again.

#include "tests/fuzz/harness.hpp"

#include <roost/ids.hpp>
#include <roost/units.hpp>

#include <cmath>

namespace roost::fuzz {

std::vector<std::string> seeds() {
  return {"512MiB", "0.93 GiB", "4g",      "15.9EiB",      "1e3 bytes",
          "1h30m",  "12:00:00", "1-12:00", "2 days 500ms", "3f9c2e1a77b0-17"};
}

void examine(std::string_view input) {
  if (const auto size = parse_size(input)) {
    const auto again = parse_size(format_size(*size));
    const auto bytes = static_cast<double>(*size);
    // The very largest are rounded to 16 EiB, which is no size.
    require(again ? std::abs(static_cast<double>(*again) - bytes) <= bytes / 100
                  : bytes > 0x1.ffp63);
  } else {
    require(size.error().is<invalid_request>());
  }
  if (const auto time = parse_time(input)) {
    const auto again = parse_time(format_time(*time));
    require(time->count() >= 0 && again &&
            std::abs(again->count() - time->count()) <= time->count() / 100 + 1e-9);
  } else {
    require(time.error().is<invalid_request>());
  }
  if (const auto id = parse_id(input))
    require(parse_id(to_string(*id)) == id);
}

} // namespace roost::fuzz
