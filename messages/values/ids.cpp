#include <roost/ids.hpp>

#include <fmt/format.h>

#include <charconv>

namespace roost {
namespace {

bool read_whole(std::string_view text, int base, std::uint64_t& number) {
  const auto [end, problem] = std::from_chars(text.data(), text.data() + text.size(), number, base);
  return problem == std::errc{} && end == text.data() + text.size();
}

} // namespace

std::string to_string(object_id id) {
  return fmt::format("{:012x}-{}", id.origin, id.number);
}

std::optional<object_id> parse_id(std::string_view text) {
  const auto dash = text.find('-');
  object_id id;
  if (dash == std::string_view::npos || !read_whole(text.substr(0, dash), 16, id.origin) ||
      !read_whole(text.substr(dash + 1), 10, id.number))
    return std::nullopt;
  return id;
}

} // namespace roost
