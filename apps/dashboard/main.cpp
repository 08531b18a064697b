// Serves the dashboard of the scheduler or the federated link that started it.

#include "actors/base/log.hpp"
#include "actors/channel/dashboard_process.hpp"
#include "actors/dashboard/link_api.hpp"
#include "actors/dashboard/scheduler_api.hpp"

#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <thread>

namespace {

using namespace roost;
using namespace roost::dashboard;

/// Serves HTTP until `await_parent` returns, and then ends at once: nothing here needs saving.
[[noreturn]] void serve(const std::string& token,
                        const std::function<response(const request&)>& answer,
                        const std::function<void()>& await_parent) {
  std::thread{[token, answer] {
    serve_http(dashboard_listener, token, answer);
    log::error("dashboard", "dashboard.failed: its socket takes no more connections");
    std::_Exit(1);
  }}.detach();
  try {
    await_parent();
  } catch (const std::exception& failure) {
    log::error("dashboard", "dashboard.failed: {}", failure.what());
    std::_Exit(1);
  }
  std::_Exit(0);
}

void await_end_of_parent() {
  std::array<char, 1> nothing{};
  static_cast<void>(os::read_some(dashboard_parent, nothing));
}

} // namespace

int main(int argc, char** argv) { // NOLINT(bugprone-exception-escape): its parent sees it end.
  const char* token = std::getenv(dashboard_token_variable); // NOLINT(concurrency-mt-unsafe)
  if (token == nullptr || *token == '\0') {
    std::fputs("Roost starts this program itself. Use 'roost scheduler --dashboard HOST:PORT' or "
               "'roost dashboard --cluster FILE'.\n",
               stderr);
    return 2;
  }
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  if (argc > 1) {
    link_api run{argv[1]};
    serve(token, [&](const request& asked) { return run.answer(asked); }, await_end_of_parent);
  }
  scheduler_line line{os::descriptor{dashboard_parent}};
  scheduler_api api{line};
  serve(token, [&](const request& asked) { return api.answer(asked); }, [&] { line.run(); });
}
