#pragma once

#include "apps/roost/commands/subcommands.hpp"
#include "apps/roost/input/flag_values.hpp"
#include "apps/roost/text/exit_status.hpp"
#include "apps/roost/text/text.hpp"

#include <roost/fl.hpp>

#include <fmt/format.h>

// What the subcommands of `roost fl` share.

namespace roost::cli {

subcommand link_subcommand();
subcommand node_subcommand();
subcommand flower_run_subcommand();

double read_number(std::string_view flag, std::string_view text);
fl::setting read_setting(std::string_view flag, const std::string& text);
void require(bool given, const char* what);
/// Prints a roost::error, and gives the exit status: 2 for `invalid_request`, or else `otherwise`.
int run_reporting(const std::function<void()>& action, int otherwise);

/// The flags that bound each call of an app.
void add_limits(subcommand& to, task_options& into);
void add_to(fl::settings& request, const task_options& limits);
/// Has the flags put their names into `given`.
void note_use(subcommand& of, std::vector<std::string>& given);
/// Becomes the Python that runs the Flower app. Throws usage_error if there is none.
[[noreturn]] void run_flower(const char* action, const fl::settings& request,
                             const fl::settings& config, const fl::settings& parameters);

/// A flag that takes `NAME=VALUE`, any number of times.
template <class Map, class Reader>
void add_pairs(subcommand& to, const char* flag, Map& into, Reader read, const char* help) {
  const auto take = [=, &into](const std::string& text) {
    const auto equals = text.find('=');
    if (equals == 0 || equals == text.npos)
      throw usage_error{fmt::format("{}: '{}' is not NAME=VALUE", flag, printable(text))};
    into[text.substr(0, equals)] = read(flag, text.substr(equals + 1));
  };
  to.flags.push_back(
      {.name = flag, .type = "NAME=VALUE", .help = help, .take = take, .repeats = true});
}

} // namespace roost::cli
