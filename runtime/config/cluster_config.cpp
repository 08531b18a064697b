// Reads the TOML file that describes a cluster to `roost up`.

#include "actors/formats/toml.hpp"
#include "actors/os/files.hpp"
#include "runtime/config/pool_checks.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <climits>
#include <cmath>

namespace roost {

namespace {

namespace fs = std::filesystem;
using formats::toml_value;

/// A key, and the function that reads its value. A wrong value makes it throw
/// std::invalid_argument.
using field = std::pair<std::string, std::function<void(const toml_value&)>>;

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
void read(const toml_value& from, std::string& into) {
  if (const auto* number = std::get_if<std::int64_t>(&from.held.held))
    into = std::to_string(*number);
  else if (const auto* text = std::get_if<std::string>(&from.held.held);
           text != nullptr && !from.is_date)
    into = *text;
  else
    expect(false, "text in quotes");
}

std::string text_of(const toml_value& from) {
  std::string text;
  read(from, text);
  return text;
}

void read(const toml_value& from, int& into) {
  const auto number = from.held.number();
  expect(number && *number == std::trunc(*number) && *number >= INT_MIN && *number <= INT_MAX,
         "a whole number, without quotes");
  into = static_cast<int>(*number);
}

void read(const toml_value& from, std::optional<int>& into) {
  read(from, into.emplace());
}

void read(const toml_value& from, std::uint64_t& into) {
  into = checked(parse_size(text_of(from)));
}

void read(const toml_value& from, seconds& into) {
  const auto* real = std::get_if<double>(&from.held.held);
  into = checked(parse_time(real != nullptr ? fmt::format("{}", *real) : text_of(from)));
}

void read(const toml_value& from, std::vector<std::string>& into) {
  expect(from.kind == toml_value::shape::list, R"(a list, as in ["one", "two"])");
  std::ranges::transform(from.items, std::back_inserter(into), text_of);
}

void read(const toml_value& from, std::map<std::string, double>& into) {
  expect(from.kind == toml_value::shape::table, "a table, as in { licence = 2 }");
  for (const auto& each : from.items) {
    const auto amount = each.held.number();
    expect(amount.has_value(), "a number for each name");
    into[each.key] = amount.value_or(0);
  }
}

template <class T>
field key(const char* name, T& into) {
  return {name, [&into](const toml_value& from) { read(from, into); }};
}

/// One of a few words, which may be written with capitals.
field word(const char* name, std::string& into) {
  return {name, [&into](const toml_value& from) {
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
          key("drain_margin", x.drain_margin),
          key("nodes", x.nodes),
          key("job_cpu", x.job_cpu),
          key("job_mem", x.job_mem),
          key("shebang", x.shebang),
          key("job_script_epilogue", x.job_script_epilogue),
          key("command_options", x.command_options),
          key("container", x.container),
          word("container_runtime", x.container_runtime),
          key("container_options", x.container_options),
          key("wrapper", x.wrapper),
          key("python", x.python),
          key("image", x.image),
          key("pod_template", x.pod_template),
          key("namespace", x.kube_namespace)};
}

std::vector<field> fields_of(cluster_config& x) {
  return {key("cluster_file", x.cluster_file),
          key("log_directory", x.log_directory),
          key("listen", x.listen),
          key("liveness", x.liveness),
          key("lineage", x.lineage),
          key("dashboard", x.dashboard),
          key("state", x.state),
          key("contact_address", x.contact_address),
          {"pool", [](const toml_value&) {}}};
}

template <class Options>
std::vector<std::string> keys_of() {
  Options any;
  std::vector<std::string> names;
  std::ranges::transform(fields_of(any), std::back_inserter(names), &field::first);
  return names;
}

/// The refusal of a key. If the key is right but in the wrong table, it says where it belongs.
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

void read_table(const toml_value& from, const std::vector<field>& fields, const std::string& pool) {
  for (const auto& value : from.items) {
    const auto& name = value.key;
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

cluster_config read_document(const toml_value& document, const fs::path& folder) {
  cluster_config config;
  read_table(document, fields_of(config), "");
  const auto misshapen = [] {
    return config_fault{"", "pool", "give each pool a name, with a line such as [pool.main]"};
  };
  if (const auto* pools = document.find("pool")) {
    if (pools->kind != toml_value::shape::table)
      throw misshapen();
    for (const auto& table : pools->items) {
      if (table.kind != toml_value::shape::table || table.key.empty())
        throw misshapen();
      auto& added = config.pools.emplace_back(pool_options{.name = table.key});
      read_table(table, fields_of(added), added.name);
    }
  }
  std::vector paths{&config.cluster_file, &config.log_directory, &config.state};
  for (auto& each : config.pools) {
    paths.push_back(&each.pod_template);
    if (std::error_code absent; !each.container.empty() &&
                                fs::exists(folder / each.container, absent) &&
                                each.container_runtime != "podman")
      each.container = fs::absolute(folder / each.container); // Jobs may start in any folder.
  }
  for (auto* path : paths)
    if (const char* home = std::getenv("HOME"); // NOLINT(concurrency-mt-unsafe)
        path->starts_with("~/") && home != nullptr)
      path->replace(0, 1, home);
    else if (!path->empty())
      *path = folder / *path;
  check_pools(config);
  return config;
}

/// The line of the list's item at fault if there is one, or else of the key, or else of the pool.
std::size_t line_of(const config_fault& fault, const toml_value& document) {
  const auto* at = fault.pool.empty() ? &document : document.find("pool");
  if (at != nullptr && !fault.pool.empty())
    at = at->find(fault.pool);
  if (at == nullptr)
    return 1;
  const auto* value = at->find(fault.key);
  if (value == nullptr && fault.key == "job_extra_directives")
    value = at->find("job_extra");
  if (value != nullptr)
    at = fault.item && *fault.item < value->items.size() ? &value->items[*fault.item] : value;
  return std::max<std::size_t>(at->line, 1);
}

} // namespace

cluster_config read_cluster_config(const std::string& path) {
  const auto refuse = [&](std::size_t line, std::string_view why) {
    return error{invalid_request{{}, fmt::format("{}:{}: {}", path, line, why)}};
  };
  std::error_code unknown;
  const auto text = fs::is_directory(path, unknown) ? std::nullopt : os::read_file(path);
  if (!text)
    throw error{invalid_request{{}, "cannot read " + path}};
  if (text->find('\0') != std::string::npos)
    throw refuse(1, "this is not UTF-8 text; save it as that, and not as UTF-16");
  toml_value document;
  try {
    document = formats::parse_toml(*text);
    return read_document(document, fs::path{path}.parent_path());
  } catch (const formats::toml_error& fault) {
    throw refuse(fault.line, fmt::format("this is not TOML: {}", fault.reason));
  } catch (const config_fault& fault) {
    throw refuse(line_of(fault, document), fault.message());
  }
}

} // namespace roost
