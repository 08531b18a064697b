#include "apps/roost/input/toml_file.hpp"

#include "apps/roost/input/flag_values.hpp"
#include "apps/roost/input/text_file.hpp"
#include "apps/roost/text/exit_status.hpp"
#include "apps/roost/text/spelling.hpp"
#include "apps/roost/text/text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <sstream>

namespace roost::cli {
namespace {

std::string line_of(const std::string& text, std::size_t number) {
  std::istringstream lines{text};
  std::string line;
  while (number-- > 0 && std::getline(lines, line)) {
  }
  return line;
}

/// The likely cause of a syntax error: a word processor, or a habit from the command line.
std::string advice_on(const std::string& line) {
  if (line.find("\xE2\x80\x9C") != std::string::npos ||
      line.find("\xE2\x80\x98") != std::string::npos)
    return "; it has curly quotes, and TOML needs straight ones";
  if (line.find("\xC2\xA0") != std::string::npos)
    return "; it has a no-break space, and TOML needs a plain one";
  if (line.find('=') != std::string::npos && line.find_first_of("\"'[{") == std::string::npos)
    return "; a word, a size or a time goes in quotes";
  return {};
}

toml_value parse_with_advice(const std::string& text) {
  try {
    return formats::parse_toml(text);
  } catch (const formats::toml_error& failure) {
    const auto line = line_of(text, failure.line);
    throw formats::toml_error{failure.line,
                              fmt::format("`{}` is not valid TOML ({}){}", line.substr(0, 120),
                                          failure.reason, advice_on(line))};
  }
}

/// Reads a value with one of the readers of flags, and gives a refusal the value's line.
auto read_like_flag(const toml_value& value, auto read, std::string_view wanted) {
  try {
    return read(value.key, value.quantity(wanted));
  } catch (const usage_error& failure) {
    value.refuse(failure.what());
  }
}

} // namespace

void read_toml(const std::string& path, const std::function<void(const toml_value&)>& read) {
  const auto file = read_text_file(path);
  try {
    read(parse_with_advice(file.text));
  } catch (const formats::toml_error& failure) {
    const auto place =
        failure.line == 0 ? file.name : fmt::format("line {} of {}", failure.line, file.name);
    throw usage_error{place + ": " + printable(failure.reason, 1000)};
  }
}

void allow_only(const toml_value& table, const std::vector<std::string_view>& keys) {
  for (const auto& each : table.table())
    if (std::ranges::count(keys, each.key) == 0)
      each.refuse(fmt::format("there is no key '{}'{}; {}", each.key,
                              table.key.empty() ? "" : " in '" + table.key + "'",
                              suggestion(each.key, keys)));
}

std::size_t one_of(const toml_value& value, const std::vector<std::string_view>& words) {
  const auto text = value.text();
  const auto found = std::ranges::find(words, folded(text), folded);
  if (found == words.end())
    value.refuse(fmt::format("'{}' cannot be '{}'; {}", value.key, text, suggestion(text, words)));
  return static_cast<std::size_t>(found - words.begin());
}

std::uint64_t size_in(const toml_value& value) {
  return read_like_flag(value, read_size, R"(a size, such as "2GiB")");
}

std::uint64_t budget_in(const toml_value& value) {
  return read_like_flag(value, read_budget, R"(a size, such as "2GiB", or "auto")");
}

seconds time_in(const toml_value& value) {
  return read_like_flag(value, read_time, R"(a time, such as "1h30m")");
}

} // namespace roost::cli
