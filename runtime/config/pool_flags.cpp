// A pool's `worker_extra_args`, checked here so that no job has to die of them.

#include "actors/os/network/sockets.hpp"
#include "actors/pool/backends/batch_system.hpp"
#include "runtime/config/pool_checks.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>

namespace roost {

namespace {

using pool::request;
using std::chrono::nanoseconds;

/// The flags that come from the pool, and the key that sets each, if one does.
const std::map<std::string, std::string> pools_own{{"--cluster", ""},
                                                   {"--name", ""},
                                                   {"--job", ""},
                                                   {"--outlive-input", ""},
                                                   {"--workers", "processes"},
                                                   {"--host-memory", "memory"},
                                                   {"--gpus", "gpus"},
                                                   {"--granted-gpus", "gpus"},
                                                   {"--drain-at", "walltime"},
                                                   {"--interface", "interface"},
                                                   {"--death-timeout", "death_timeout"},
                                                   {"--local-directory", "local_directory"}};

const pool::words users_own{"--memory",   "--store-memory", "--resources",
                            "--listen",   "--relay-only",   "--drain-grace",
                            "--lifetime", "--log-level",    "--log-json"};

template <class T>
T above_zero(const result<T>& parsed) {
  if (!parsed)
    throw std::invalid_argument{parsed.error().message()};
  if (parsed.value() == T{0})
    throw std::invalid_argument{"it must be more than zero"};
  return parsed.value();
}

void add_resources(std::string list, request& into) {
  std::ranges::replace(list, ' ', ',');
  for (const auto& item : pool::split(list, ',')) {
    const auto parts = pool::split(item, '=');
    const auto* end = parts.back().data() + parts.back().size();
    if (!item.empty() &&
        (parts.size() != 2 || parts.back().empty() ||
         std::from_chars(parts.back().data(), end, into.resources[parts.front()]).ptr != end))
      throw std::invalid_argument{"'" + item + "' is not NAME=AMOUNT, as in licence=2"};
  }
}

void check_size(const std::string& flag, const std::string& value, const request& into) {
  const auto bytes = above_zero(parse_size(value));
  const auto shares = flag == "--memory" ? std::max(into.slots, 1U) : 1U;
  if (bytes < 1 << 20)
    throw std::invalid_argument{"give a unit, as in 512MiB"};
  if (into.offered_memory > 0 && bytes > into.offered_memory / shares)
    throw std::invalid_argument{fmt::format(
        "{} of {} is more than the {} that a job of {} has beside its reserve", shares,
        format_size(bytes), format_size(into.offered_memory), format_size(into.memory))};
}

/// Throws std::invalid_argument.
void take(const std::string& flag, const std::string& value, request& into) {
  if (flag == "--resources")
    return add_resources(value, into);
  if (flag == "--listen") {
    os::split_address(value);
  } else if (flag == "--log-level") {
    if (const pool::words levels{"debug", "info", "warn", "error", "off"};
        std::ranges::count(levels, value) == 0)
      throw std::invalid_argument{no_such("level", value, levels)};
  } else if (flag.ends_with("memory")) {
    check_size(flag, value, into);
  } else {
    const auto time = std::chrono::ceil<nanoseconds>(above_zero(parse_time(value)));
    if (flag == "--lifetime" && (into.lifetime.count() == 0 || time < into.lifetime))
      into.lifetime = time;
  }
  into.nanny_flags.insert(into.nanny_flags.end(), {flag, value});
}

std::string unquoted(const std::string& text) {
  const bool is_quoted = text.size() > 1 && text.front() == text.back() &&
                         (text.front() == '"' || text.front() == '\'');
  return is_quoted ? text.substr(1, text.size() - 2) : text;
}

} // namespace

std::vector<std::string> known_nanny_flags() {
  auto all = users_own;
  for (const auto& [flag, key] : pools_own)
    all.push_back(flag);
  return all;
}

void add_nanny_flags(const pool_options& given, request& into) {
  auto& flags = into.nanny_flags;
  flags = {"--death-timeout", format_time(given.death_timeout)};
  if (!given.interface.empty())
    flags.insert(flags.end(), {"--interface", given.interface});

  const auto& extras = given.worker_extra_args;
  for (std::size_t next = 0; next < extras.size();) {
    const auto at = next++;
    const auto refuse = [&](const std::string& why) {
      throw config_fault{into.name, "worker_extra_args", why, at};
    };
    // A value is the next item, or follows its flag in the same one.
    const auto flag = extras[at].substr(0, extras[at].find_first_of("= "));
    if (const auto own = pools_own.find(flag); own != pools_own.end())
      refuse("the pool sets " + flag + (own->second.empty() ? "" : "; use `" + own->second + '`'));
    if (std::ranges::count(users_own, flag) == 0)
      refuse(no_such("nanny flag", flag, known_nanny_flags()));
    if (flag == "--relay-only" || flag == "--log-json") {
      flags.push_back(flag);
      continue;
    }
    if (flag == extras[at] && next == extras.size())
      refuse(flag + " needs a value");
    try {
      take(flag, unquoted(flag == extras[at] ? extras[next++] : extras[at].substr(flag.size() + 1)),
           into);
    } catch (const std::invalid_argument& fault) {
      refuse(flag + ": " + fault.what());
    }
  }

  const auto has = [&](const char* flag) { return std::ranges::count(flags, flag) > 0; };
  if (has("--listen") && (has("--relay-only") || has("--interface")))
    throw config_fault{into.name, "worker_extra_args",
                       "--listen excludes --relay-only and `interface`"};
  // The rest of the margin is for handing over its objects.
  if (into.margin.count() > 0 && !has("--drain-grace"))
    flags.insert(flags.end(), {"--drain-grace", format_time(seconds{into.margin} / 3)});
  for (const auto& [name, amount] : into.resources)
    if (name.empty() || name.find_first_of("=, \n") != std::string::npos ||
        !std::isfinite(amount) || amount < 0)
      throw config_fault{
          into.name, "resources",
          "'" + name + "' needs a name without '=', ',' or spaces, and an amount of 0 or more"};
}

} // namespace roost
