#include "tools/fault_proxy/fault_proxy.hpp"

#include <roost/units.hpp>

#include <CLI/CLI.hpp>

#include <condition_variable>
#include <csignal>
#include <iostream>
#include <random>
#include <thread>

namespace {

constexpr auto description = R"(A TCP proxy on 127.0.0.1 that behaves like a bad network.
It prints the address to dial, and its counts as JSON when SIGINT or SIGTERM ends it.
SIGUSR1 resets every connection; SIGUSR2 starts or ends a partition.

Example: roost_fault_proxy 127.0.0.1:8786 --rate 15MB --delay 300ms --reset-every 20MB)";

template <class T>
T checked(const std::string& option, const roost::result<T>& parsed) {
  if (!parsed)
    throw CLI::ValidationError{option, parsed.error().message()};
  return parsed.value();
}

void add_size(CLI::App& app, const std::string& name, std::uint64_t& to, const std::string& help) {
  const auto read = [name, &to](const std::string& text) {
    to = checked(name, roost::parse_size(text));
  };
  app.add_option_function<std::string>(name, read, help)->type_name("SIZE");
}

void add_time(CLI::App& app, const std::string& name, std::chrono::nanoseconds& to,
              const std::string& help) {
  const auto read = [name, &to](const std::string& text) {
    to = std::chrono::round<std::chrono::nanoseconds>(checked(name, roost::parse_time(text)));
  };
  app.add_option_function<std::string>(name, read, help)->type_name("TIME");
}

/// Rate and delay that change now and then, between these and the proxy's own.
struct weather {
  std::uint64_t bytes_per_second_min = 1;
  std::chrono::nanoseconds delay_min{};
  std::chrono::nanoseconds period{};
};

void change(const weather& bounds, const roost::fault_options& options, roost::fault_proxy& proxy,
            const std::stop_token& stop) {
  std::mt19937_64 random{options.seed};
  const auto between = [&]<class T>(T low, T high) {
    return std::uniform_int_distribution<T>{std::min(low, high), high}(random);
  };
  std::mutex mutex;
  std::unique_lock held{mutex};
  while (bounds.period.count() > 0 && !stop.stop_requested()) {
    proxy.set_rate(between(bounds.bytes_per_second_min, options.bytes_per_second));
    proxy.set_delay(
        std::chrono::nanoseconds{between(bounds.delay_min.count(), options.delay.count())});
    const std::chrono::nanoseconds spell{between(bounds.period.count(), 2 * bounds.period.count())};
    std::condition_variable_any{}.wait_for(held, stop, spell, [] { return false; });
  }
}

void serve(const roost::fault_options& options, const weather& bounds) {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int each : {SIGINT, SIGTERM, SIGUSR1, SIGUSR2})
    sigaddset(&signals, each);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);

  roost::fault_proxy proxy{options};
  const std::jthread changing{
      [&](const std::stop_token& stop) { change(bounds, options, proxy, stop); }};
  std::cout << proxy.address() << '\n' << std::flush;
  bool partitioned = false;
  for (int got = 0; sigwait(&signals, &got) == 0 && got != SIGINT && got != SIGTERM;) {
    if (got == SIGUSR1)
      proxy.reset_all();
    else if (std::exchange(partitioned, !partitioned))
      proxy.heal();
    else
      proxy.partition();
  }
  const auto counts = proxy.counts();
  std::cout << "{\"connections\":" << counts.connections
            << ",\"bytes_to_target\":" << counts.bytes_to_target
            << ",\"bytes_from_target\":" << counts.bytes_from_target
            << ",\"resets\":" << counts.resets << ",\"stalls\":" << counts.stalls << "}\n";
}

} // namespace

int main(int argc, char** argv) try {
  roost::fault_options options;
  weather bounds;
  CLI::App app{description, "roost_fault_proxy"};
  app.add_option("target", options.target, "IP:PORT to pass connections on to")->required();
  app.add_option("--port", options.port, "The port to listen on (default: any)");
  add_size(app, "--rate", options.bytes_per_second, "Bytes a second, each way");
  add_time(app, "--delay", options.delay, "Delay, each way");
  add_size(app, "--reset-every", options.reset_every_bytes, "Mean bytes between resets");
  add_size(app, "--stall-every", options.stall_every_bytes, "Mean bytes between stalls");
  add_time(app, "--stall-time", options.stall_time, "How long a stall lasts (default: 1s)");
  add_time(app, "--change-every", bounds.period,
           "Draw rate and delay anew after 1 to 2 times this");
  add_size(app, "--rate-min", bounds.bytes_per_second_min, "The lowest rate that is drawn");
  add_time(app, "--delay-min", bounds.delay_min, "The lowest delay that is drawn");
  app.add_option("--seed", options.seed, "Seeds the resets and stalls (default: 1)");
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& problem) {
    return app.exit(problem) == 0 ? 0 : 2;
  }
  serve(options, bounds);
  return 0;
} catch (const std::exception& problem) {
  std::cerr << "roost_fault_proxy: " << problem.what() << '\n';
  return 2;
}
