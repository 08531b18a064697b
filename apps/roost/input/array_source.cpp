#include "apps/roost/input/array_source.hpp"

#include "apps/roost/input/substitution.hpp"
#include "apps/roost/text/exit_status.hpp"
#include "apps/roost/text/text.hpp"

#include <fmt/format.h>

#include <charconv>

namespace roost::cli {

array_source::array_source(std::string_view text) {
  auto rest = text;
  const auto refuse = [&](std::string_view why) {
    throw usage_error{fmt::format("--array: '{}' {}", printable(text), why)};
  };
  constexpr std::string_view misshapen = "is not a list of numbers and ranges, as in 1-100:2,200";
  const auto skip = [&](char mark) {
    const bool is_there = rest.starts_with(mark);
    rest.remove_prefix(is_there ? 1 : 0);
    return is_there;
  };
  const auto take_number = [&] {
    std::uint32_t number = 0;
    const auto [end, fault] = std::from_chars(rest.begin(), rest.end(), number);
    if (fault != std::errc{})
      refuse(misshapen);
    rest = {end, rest.end()};
    return number;
  };
  do {
    const auto before = rest;
    auto& added = ranges_.emplace_back(range{.next = take_number()});
    added.width = before.starts_with('0') ? before.size() - rest.size() : 0;
    const bool is_range = skip('-');
    added.last = is_range ? take_number() : added.next;
    added.step = is_range && skip(':') ? take_number() : 1;
    if (added.step == 0)
      refuse("has a step of 0");
    if (added.last < added.next)
      refuse("has a range that does not go upwards");
    total_ += (added.last - added.next) / added.step + 1;
  } while (skip(','));
  if (!rest.empty())
    refuse(rest.starts_with('%') ? "limits how many run at once; --workers does that" : misshapen);
}

std::optional<std::string> array_source::next() {
  if (ended())
    return std::nullopt;
  ++given_;
  auto& from = ranges_[current_];
  auto text = fmt::format("{:0{}}", from.next, std::max<std::size_t>(from.width, 1));
  current_ += (from.next += from.step) > from.last ? 1 : 0;
  return text;
}

std::vector<std::string> array_source::arguments(const std::vector<std::string>& pattern,
                                                 const std::string& input) const {
  return substitute(pattern, input, given_);
}

} // namespace roost::cli
