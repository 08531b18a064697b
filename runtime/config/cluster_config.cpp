// The file of `roost up`.

#include "actors/os/files.hpp"
#include "runtime/config/pool_checks.hpp"

#include <fmt/core.h>

#include <toml++/toml.h>

#include <algorithm>

namespace roost {

namespace {

namespace fs = std::filesystem;

/// A key, and what reads its value. That throws std::invalid_argument.
using field = std::pair<std::string, std::function<void(const toml::node&)>>;

void expect(bool holds, const char* what) {
  if (!holds)
    throw std::invalid_argument{std::string{"expected "} + what};
}

template <class T>
T checked(const result<T>& parsed) {
  if (!parsed)
    throw std::invalid_argument{parsed.error().message()};
  return parsed.value();
}

/// TOML takes `90` for a number and `12:00:00` for a time of day, and both may be meant as text.
void read(const toml::node& from, std::string& into) {
  if (const auto* number = from.as_integer())
    into = std::to_string(number->get());
  else if (const auto* time = from.as_time())
    into = fmt::format("{}:{:02}:{:02}", (*time)->hour, (*time)->minute, (*time)->second);
  else if (const auto* text = from.as_string())
    into = text->get();
  else
    expect(false, "text in quotes");
}

std::string text_of(const toml::node& from) {
  std::string text;
  read(from, text);
  return text;
}

void read(const toml::node& from, int& into) {
  const auto number = from.is_number() ? from.value<int>() : std::nullopt;
  expect(number.has_value(), "a whole number, without quotes");
  into = *number;
}

void read(const toml::node& from, std::optional<int>& into) {
  read(from, into.emplace());
}

void read(const toml::node& from, std::uint64_t& into) {
  into = checked(parse_size(text_of(from)));
}

void read(const toml::node& from, seconds& into) {
  into = checked(
      parse_time(from.is_floating_point() ? fmt::format("{}", from.value_or(0.0)) : text_of(from)));
}

void read(const toml::node& from, std::vector<std::string>& into) {
  expect(from.is_array(), R"(a list, as in ["one", "two"])");
  std::ranges::transform(*from.as_array(), std::back_inserter(into), text_of);
}

void read(const toml::node& from, std::map<std::string, double>& into) {
  expect(from.is_table(), "a table, as in { licence = 2 }");
  for (const auto& [name, amount] : *from.as_table()) {
    expect(amount.is_number(), "a number for each name");
    into[std::string{name.str()}] = amount.value_or(0.0);
  }
}

template <class T>
field key(const char* name, T& into) {
  return {name, [&into](const toml::node& from) { read(from, into); }};
}

/// One of a few words, which may be written with capitals.
field word(const char* name, std::string& into) {
  return {name, [&into](const toml::node& from) {
            into = text_of(from);
            for (auto& each : into)
              each = static_cast<char>(std::tolower(static_cast<unsigned char>(each)));
          }};
}

std::vector<field> fields_of(pool_options& x) {
  return {word("kind", x.kind),
          key("cores", x.cores),
          key("processes", x.processes),
          key("memory", x.memory),
          key("gpus", x.gpus),
          key("resources", x.resources),
          key("walltime", x.walltime),
          key("jobs", x.jobs),
          key("minimum", x.minimum),
          key("maximum", x.maximum),
          key("queue", x.queue),
          key("account", x.account),
          key("job_extra_directives", x.job_extra_directives),
          key("job_extra", x.job_extra_directives),
          key("job_directives_skip", x.job_directives_skip),
          key("job_script_prologue", x.job_script_prologue),
          key("worker_extra_args", x.worker_extra_args),
          key("hosts", x.hosts),
          key("ssh_options", x.ssh_options),
          key("interface", x.interface),
          key("local_directory", x.local_directory),
          key("program", x.program),
          key("death_timeout", x.death_timeout),
          key("idle_timeout", x.idle_timeout),
          key("start_timeout", x.start_timeout),
          key("command_timeout", x.command_timeout),
          key("poll_interval", x.poll_interval),
          key("drain_margin", x.drain_margin)};
}

std::vector<field> fields_of(cluster_config& x) {
  return {key("cluster_file", x.cluster_file),
          key("log_directory", x.log_directory),
          key("listen", x.listen),
          key("liveness", x.liveness),
          key("lineage", x.lineage),
          key("dashboard", x.dashboard),
          key("state", x.state),
          {"pool", [](const toml::node&) {}}};
}

template <class Options>
std::vector<std::string> keys_of() {
  Options any;
  std::vector<std::string> names;
  std::ranges::transform(fields_of(any), std::back_inserter(names), &field::first);
  return names;
}

/// Says where a key belongs that is only misplaced.
std::string unknown_key(const std::string& name, bool in_pool) {
  const auto of_pool = keys_of<pool_options>();
  const auto of_cluster = keys_of<cluster_config>();
  if (std::ranges::count(in_pool ? of_cluster : of_pool, name) > 0)
    return in_pool ? "it belongs above the first pool" : "it belongs under a line [pool.NAME]";
  static const std::map<std::string, std::string> elsewhere{{"partition", "queue"},
                                                            {"project", "account"},
                                                            {"time", "walltime"},
                                                            {"cpus", "cores"},
                                                            {"workers", "processes"},
                                                            {"type", "kind"},
                                                            {"env_extra", "job_script_prologue"}};
  const auto usual = elsewhere.find(name);
  return no_such("key", name,
                 !in_pool                   ? of_cluster
                 : usual != elsewhere.end() ? std::vector{usual->second}
                                            : of_pool);
}

void read_table(const toml::table& from, const std::vector<field>& fields,
                const std::string& pool) {
  for (const auto& [spelling, value] : from) {
    const std::string name{spelling.str()};
    const auto found = std::ranges::find(fields, name, &field::first);
    if (found == fields.end())
      throw config_fault{pool, name, unknown_key(name, !pool.empty())};
    try {
      found->second(value);
    } catch (const std::invalid_argument& fault) {
      throw config_fault{pool, name, fault.what()};
    }
  }
}

cluster_config read_document(const toml::table& document, const fs::path& folder) {
  cluster_config config;
  read_table(document, fields_of(config), "");
  const auto misshapen = [] {
    return config_fault{"", "pool", "give each pool a name, with a line such as [pool.main]"};
  };
  if (document.contains("pool") && !document["pool"].is_table())
    throw misshapen();
  if (const auto* pools = document["pool"].as_table())
    for (const auto& [name, table] : *pools) {
      if (!table.is_table() || name.empty())
        throw misshapen();
      auto& added = config.pools.emplace_back(pool_options{.name = std::string{name.str()}});
      read_table(*table.as_table(), fields_of(added), added.name);
    }
  std::ranges::sort(config.pools, {}, [&](const pool_options& x) {
    return document["pool"][x.name].node()->source().begin;
  });
  for (auto* path : {&config.cluster_file, &config.log_directory, &config.state})
    if (const char* home = std::getenv("HOME"); // NOLINT(concurrency-mt-unsafe)
        path->starts_with("~/") && home != nullptr)
      path->replace(0, 1, home);
    else if (!path->empty())
      *path = folder / *path;
  check_pools(config);
  return config;
}

/// Of the item, else the key, else the pool.
std::uint32_t line_of(const config_fault& fault, const toml::table& document) {
  auto at = fault.pool.empty() ? toml::node_view<const toml::node>{document}
                               : document["pool"][fault.pool];
  if (!at)
    return 1;
  const auto is_old = fault.key == "job_extra_directives" && !at[fault.key];
  if (const auto value = at[is_old ? "job_extra" : fault.key])
    at = fault.item && value[*fault.item] ? value[*fault.item] : value;
  return std::max(at.node()->source().begin.line, 1U);
}

} // namespace

cluster_config read_cluster_config(const std::string& path) {
  const auto refuse = [&](std::uint32_t line, std::string_view why) {
    return error{invalid_request{{}, fmt::format("{}:{}: {}", path, line, why)}};
  };
  std::error_code unknown;
  const auto text = fs::is_directory(path, unknown) ? std::nullopt : os::read_file(path);
  if (!text)
    throw error{invalid_request{{}, "cannot read " + path}};
  if (text->find('\0') != std::string::npos)
    throw refuse(1, "this is not UTF-8 text; save it as that, and not as UTF-16");
  toml::table document;
  try {
    document = toml::parse(*text);
    return read_document(document, fs::path{path}.parent_path());
  } catch (const toml::parse_error& fault) {
    throw refuse(fault.source().begin.line,
                 fmt::format("this is not TOML: {}", fault.description()));
  } catch (const config_fault& fault) {
    throw refuse(line_of(fault, document), fault.message());
  }
}

} // namespace roost
