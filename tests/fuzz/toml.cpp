// A study's or a cluster's TOML file. Any of its values can be asked for as any type.

#include "apps/roost/input/toml_file.hpp"
#include "apps/roost/text/exit_status.hpp"
#include "tests/fuzz/harness.hpp"

namespace roost::fuzz {
namespace {

void ask_for_every_type(const cli::toml_value& value) {
  const auto attempt = [](const auto& ask) {
    try {
      static_cast<void>(ask());
    } catch (const formats::toml_error& refusal) {
      require(!refusal.reason.empty());
    }
  };
  attempt([&] { return value.real(); });
  attempt([&] { return value.integer(0, 9); });
  attempt([&] { return cli::budget_in(value); });
  attempt([&] { return cli::time_in(value); });
  attempt([&] { return cli::one_of(value, {"min", "max"}); });
  attempt([&] { cli::allow_only(value, {"space", "metric"}); });
  for (const auto& each : value.items)
    ask_for_every_type(each);
}

} // namespace

std::vector<std::string> seeds() {
  return {"metric = \"loss\"\nmemory = '2GiB'\n[space]\nrate = { real = [1e-4, 1], log = true }\n",
          "\xEF\xBB\xBF[pools.a]\r\nwalltime = 12:00:00\r\nday = 2030-01-01\r\n[[b.c]]\r\n",
          "direction = \xE2\x80\x9Cmin\xE2\x80\x9D\n"};
}

void examine(std::string_view input) try {
  cli::read_toml(as_file(input), ask_for_every_type);
} catch (const cli::usage_error& refusal) {
  require(std::string_view{refusal.what()}.find("/proc/self/fd/") != std::string_view::npos);
}

} // namespace roost::fuzz
