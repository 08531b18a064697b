#include "apps/roost/commands/federated/fl_flags.hpp"

#include "actors/federation/conversions.hpp"
#include "apps/roost/commands/federated/fl_report.hpp"

#include <charconv>
#include <csignal>

#include <unistd.h>

namespace roost::cli {
namespace {

template <class Number>
std::optional<Number> number_in(std::string_view text) {
  Number value{};
  const auto [end, fault] = std::from_chars(text.begin(), text.end(), value);
  return fault == std::errc{} && end == text.end() ? std::optional{value} : std::nullopt;
}

} // namespace

double read_number(std::string_view flag, std::string_view text) {
  if (const auto value = number_in<double>(text))
    return *value;
  throw usage_error{fmt::format("{}: '{}' is not a number", flag, printable(text))};
}

fl::setting read_setting(std::string_view /*flag*/, const std::string& text) {
  if (text == "true" || text == "false")
    return text == "true";
  // An id such as 007 would not survive as a number.
  const bool padded = text.size() > 1 && text[0] == '0' && text[1] >= '0' && text[1] <= '9';
  if (const auto whole = number_in<std::int64_t>(text); whole && !padded)
    return *whole;
  if (const auto real = number_in<double>(text);
      real && !padded && text.find_first_of(".eE") != text.npos)
    return *real;
  return fl::parse_list(text).value_or(text);
}

void require(bool given, const char* what) {
  if (!given)
    throw usage_error{std::string{"give "} + what};
}

int run_reporting(const std::function<void()>& action, int otherwise) {
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  try {
    action();
    return exit_success;
  } catch (const error& failure) {
    print_failure(stderr, failure);
    return failure.is<invalid_request>() ? exit_wrong_usage : otherwise;
  }
}

void add_limits(subcommand& to, task_options& into) {
  to.add("--memory", "SIZE", into.memory, read_size,
         "The app's budget (default: its share of the host's)");
  to.add("--time-limit", "TIME", into.time_limit, read_time, "For each task (default: none)");
  to.add("--cpus", "N", into.cpus, read_positive_count, "Its OpenMP and BLAS threads (default: 1)");
  to.add("--gpus", "N", into.gpus, read_gpus, "Its devices (default: 0)");
}

void add_to(fl::settings& request, const task_options& limits) {
  request.insert({{"cpus", std::int64_t{limits.cpus}}, {"gpus", limits.gpus}});
  if (limits.memory > 0)
    request["memory"] = static_cast<std::int64_t>(limits.memory);
  if (limits.time_limit)
    request["time_limit"] = limits.time_limit->count();
}

void note_use(subcommand& of, std::vector<std::string>& given) {
  for (auto& flag : of.flags)
    flag.take = [&given, name = flag.name, take = flag.take](const std::string& text) {
      given.push_back(name);
      take(text);
    };
}

void run_flower(const char* action, const fl::settings& request, const fl::settings& config,
                const fl::settings& parameters) {
  const char* named = std::getenv("ROOST_PYTHON"); // NOLINT(concurrency-mt-unsafe)
  const char* python = named != nullptr && *named != '\0' ? named : "python3";
  ::execlp(python, python, "-m", "roost.fl.flower", action, fl::to_json(request).c_str(),
           fl::to_json(config).c_str(), fl::to_json(parameters).c_str(), nullptr);
  throw usage_error{fmt::format("a Flower app needs Python, and '{}' cannot be run; name one that "
                                "has roost and flwr in ROOST_PYTHON",
                                printable(python))};
}

} // namespace roost::cli
