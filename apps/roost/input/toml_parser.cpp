// The only file that includes toml++, which is slow to compile.

#include "apps/roost/input/text_file.hpp"
#include "apps/roost/input/toml_file.hpp"

#include <toml++/toml.h>

#include <algorithm>
#include <sstream>

namespace roost::cli {
namespace {

scalar scalar_of(const toml::node& node) {
  if (const auto* whole = node.as_integer())
    return whole->get();
  if (const auto* real = node.as_floating_point())
    return real->get();
  if (const auto* truth = node.as_boolean())
    return truth->get();
  if (const auto* text = node.as_string())
    return text->get();
  std::ostringstream moment;
  if (const auto* time = node.as_time())
    moment << time->get();
  else if (const auto* date = node.as_date())
    moment << date->get();
  else
    moment << node.as_date_time()->get();
  return moment.str();
}

toml_value convert(const toml::node& node, const std::string& file, std::string_view key) {
  toml_value value{.file = file, .line = node.source().begin.line, .key = std::string{key}};
  if (const auto* list = node.as_array()) {
    value.kind = toml_value::shape::list;
    for (const auto& each : *list)
      value.items.push_back(convert(each, file, key));
  } else if (const auto* table = node.as_table()) {
    value.kind = toml_value::shape::table;
    std::multimap<toml::source_position, toml_value> in_order;
    for (const auto& [name, each] : *table)
      in_order.emplace(each.source().begin, convert(each, file, name.str()));
    for (auto& each : in_order)
      value.items.push_back(std::move(each.second));
  } else {
    value.held = scalar_of(node);
  }
  return value;
}

std::string line_of(const std::string& text, std::size_t number) {
  std::istringstream lines{text};
  std::string line;
  while (number-- > 0 && std::getline(lines, line)) {
  }
  return line;
}

/// What a word processor or a habit from the command line does to a file.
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

} // namespace

toml_value read_toml(const std::string& path) {
  const auto file = read_text_file(path);
  try {
    auto root = convert(toml::parse(file.text), file.name, "");
    root.line = 0;
    return root;
  } catch (const toml::parse_error& failure) {
    const toml_value place{.file = file.name, .line = failure.source().begin.line};
    const auto line = line_of(file.text, place.line);
    place.refuse("`" + line.substr(0, 120) + "` is not valid TOML (" +
                 std::string{failure.description()} + ")" + advice_on(line));
  }
}

} // namespace roost::cli
