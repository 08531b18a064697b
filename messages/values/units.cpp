#include <roost/units.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <optional>

namespace roost {
namespace {

/// A hundred years. Twice this still fits in a clock's 64 bits of nanoseconds.
constexpr double time_seconds_max = 36'500.0 * 86'400;

bool is_digit(char c) {
  return c >= '0' && c <= '9';
}

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  return text.substr(0, text.find_last_not_of(" \t") + 1);
}

/// Takes a number without a sign from the front. A long double holds every 64-bit integer.
std::optional<long double> take_number(std::string_view& text) {
  if (text.empty() || !(is_digit(text.front()) || text.front() == '.'))
    return std::nullopt;
  long double number = 0;
  const auto [end, problem] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (problem != std::errc{})
    return std::nullopt;
  text = trimmed(text.substr(static_cast<std::size_t>(end - text.data())));
  return number;
}

/// Takes letters from the front, in lower case.
std::string take_word(std::string_view& text) {
  std::string word;
  for (const char each : text) {
    const auto lower = static_cast<char>(each | 0x20);
    if (lower < 'a' || lower > 'z')
      break;
    word += lower;
  }
  text = trimmed(text.substr(word.size()));
  return word;
}

std::optional<long double> size_unit(std::string_view word) {
  if (word.empty() || word == "b" || word == "byte" || word == "bytes")
    return 1;
  const auto prefix = std::string_view{"kmgtpe"}.find(word.front());
  const auto rest = word.substr(1);
  const bool binary = rest.empty() || rest == "i" || rest == "ib";
  if (prefix == std::string_view::npos || (!binary && rest != "b"))
    return std::nullopt;
  long double unit = 1;
  for (std::size_t i = 0; i <= prefix; ++i)
    unit *= binary ? 1024 : 1000;
  return unit;
}

std::optional<long double> time_unit(std::string_view word) {
  struct unit {
    std::string_view word;
    long double length;
  };
  static constexpr auto units = std::to_array<unit>({{"ns", 1e-9L},
                                                     {"us", 1e-6L},
                                                     {"ms", 1e-3L},
                                                     {"s", 1},
                                                     {"sec", 1},
                                                     {"second", 1},
                                                     {"seconds", 1},
                                                     {"m", 60},
                                                     {"min", 60},
                                                     {"minute", 60},
                                                     {"minutes", 60},
                                                     {"h", 3600},
                                                     {"hour", 3600},
                                                     {"hours", 3600},
                                                     {"d", 86'400},
                                                     {"day", 86'400},
                                                     {"days", 86'400}});
  const auto* found = std::ranges::find(units, word, &unit::word);
  return found == units.end() ? std::nullopt : std::optional{found->length};
}

invalid_request refusal(std::string_view text, std::string_view noun, std::string_view why) {
  return {{}, fmt::format("\"{}\" is not a {}: {}", text, noun, why)};
}

invalid_request malformed_time(std::string_view text) {
  return refusal(text, "time", "write it like 500ms, 90s, 1h30m, 2d, 12:00:00 or 1-12:00:00");
}

std::optional<std::uint64_t> whole_number(std::string_view text) {
  std::uint64_t number = 0;
  const auto [end, problem] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (problem != std::errc{} || end != text.data() + text.size())
    return std::nullopt;
  return number;
}

/// `H:M:S`, `D-H:M` or `D-H:M:S`.
result<long double> parse_clock(std::string_view text) {
  auto rest = text;
  std::optional<std::uint64_t> days;
  if (const auto dash = rest.find('-'); dash != std::string_view::npos) {
    days = whole_number(rest.substr(0, dash));
    if (!days)
      return malformed_time(text);
    rest.remove_prefix(dash + 1);
  }
  std::array<std::uint64_t, 3> parts{};
  std::size_t count = 0;
  for (std::size_t colon = 0; colon != std::string_view::npos; rest.remove_prefix(colon + 1)) {
    colon = rest.find(':');
    const auto part = whole_number(rest.substr(0, colon));
    if (!part || count == parts.size())
      return malformed_time(text);
    parts[count++] = *part;
  }
  if (count == 2 && !days) {
    return invalid_request{{},
                           fmt::format("the time \"{0}\" is ambiguous: LSF reads it as {1} hours "
                                       "and {2} minutes, Slurm as {1} minutes and {2} seconds; "
                                       "write {1}h{2}m or {1}m{2}s",
                                       text, parts[0], parts[1])};
  }
  if (parts[1] >= 60 || parts[2] >= 60)
    return refusal(text, "time", "its minutes and seconds must be below 60");
  return days.value_or(0) * 86'400.0L + parts[0] * 3600.0L + parts[1] * 60.0L + parts[2];
}

/// A bare number, or numbers with units from the largest to the smallest.
result<long double> parse_terms(std::string_view text) {
  auto rest = text;
  long double total = 0;
  std::optional<long double> previous_unit;
  do {
    const auto number = take_number(rest);
    if (!number)
      return malformed_time(text);
    if (rest.empty() && !previous_unit)
      return *number;
    const auto unit = time_unit(take_word(rest));
    if (!unit || (previous_unit && *unit >= *previous_unit))
      return malformed_time(text);
    total += *number * *unit;
    previous_unit = unit;
  } while (!rest.empty());
  return total;
}

std::string two_decimals_at_most(double number) {
  auto text = fmt::format("{:.2f}", number);
  text.erase(text.find_last_not_of('0') + 1);
  if (text.back() == '.')
    text.pop_back();
  return text;
}

} // namespace

result<std::uint64_t> parse_size(std::string_view text) {
  auto rest = trimmed(text);
  if (rest.starts_with('-'))
    return refusal(text, "size", "it cannot be negative");
  const auto number = take_number(rest);
  const auto unit = size_unit(take_word(rest));
  if (!number || !unit || !rest.empty())
    return refusal(text, "size", "write it like 512MiB, 3GB, 0.93 GiB or 4g");
  if (*unit == 1 && *number != std::floor(*number))
    return refusal(text, "size", "bytes are whole, so add a unit such as MiB or GiB");
  const long double bytes = std::round(*number * *unit);
  if (bytes >= 0x1p64L)
    return refusal(text, "size", "it must be below 16 EiB");
  return static_cast<std::uint64_t>(bytes);
}

result<seconds> parse_time(std::string_view text) {
  text = trimmed(text);
  if (text.starts_with('-'))
    return refusal(text, "time", "it cannot be negative");
  const auto total =
      text.find(':') == std::string_view::npos ? parse_terms(text) : parse_clock(text);
  if (!total)
    return total.error();
  if (*total > time_seconds_max)
    return refusal(text, "time", "it must be at most 100 years (36500d)");
  return seconds{static_cast<double>(*total)};
}

std::string format_size(std::uint64_t bytes) {
  static constexpr std::array units{"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  auto count = static_cast<double>(bytes);
  std::size_t unit = 0;
  for (; count >= 1023.995; ++unit) // Anything above would be rounded to "1024".
    count /= 1024;
  return fmt::format("{} {}", two_decimals_at_most(count), units[unit]);
}

std::string format_time(seconds time) {
  const double count = time.count();
  if (count < 0)
    return "-" + format_time(-time);
  if (count == 0)
    return "0s";
  if (!(count <= time_seconds_max))
    return fmt::format("{:g}s", count);
  if (count < 0.999995e-6)
    return two_decimals_at_most(count * 1e9) + "ns";
  if (count < 0.999995e-3)
    return two_decimals_at_most(count * 1e6) + "us";
  if (count < 0.999995)
    return two_decimals_at_most(count * 1e3) + "ms";
  if (count < 59.995)
    return two_decimals_at_most(count) + "s";

  std::string text;
  auto left = std::llround(count);
  for (const auto& [length, letter] : {std::pair{86'400, 'd'}, {3600, 'h'}, {60, 'm'}, {1, 's'}}) {
    if (left >= length)
      text += fmt::format("{}{}", left / length, letter);
    left %= length;
  }
  return text;
}

} // namespace roost
