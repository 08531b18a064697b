#pragma once

#include "actors/os/process.hpp"

#include <functional>

namespace roost {

// The descriptors and the variable that roost-dashboard is started with.
inline constexpr int dashboard_listener = 3;
inline constexpr int dashboard_parent = 4; ///< A socket whose closing ends the dashboard.
inline constexpr const char* dashboard_token_variable = "ROOST_DASHBOARD_TOKEN";

/// Prints the link on standard output and not in the log, whose readers should not all get its
/// token.
void print_dashboard_link(const std::string& link);

struct dashboard_settings {
  std::string address{}; ///< `HOST:PORT`, if it is to be served from the start.
  std::string secret{};  ///< The token derives from this, to outlast a restart. Random if empty.
  std::function<void(const std::string& link)> announce{};
};

/// The program roost-dashboard, which serves the page. As a process of its own it keeps HTTP, and
/// the libraries for it, out of schedulers, workers and users' programs. Its port and token are
/// held here, so its link is known at once and stays the same if it is launched again.
class dashboard_process {
public:
  /// Listens at `HOST:PORT`; at a bare port of 127.0.0.1; or, if it is empty, at any such port.
  /// Throws roost::error.
  dashboard_process(const std::string& address, const std::string& secret);
  dashboard_process(const dashboard_process&) = delete;
  dashboard_process& operator=(const dashboard_process&) = delete;
  ~dashboard_process() { stop(); }

  [[nodiscard]] const std::string& link() const { return link_; }
  /// Starts the process, and returns our end of its `dashboard_parent` socket. Over that it opens a
  /// channel to a scheduler, unless it is given the directory of a federated link to show. Throws
  /// roost::error.
  [[nodiscard]] os::descriptor launch(const std::string& link_directory = {});
  [[nodiscard]] int exit_watch() const { return child_.exit_watch.get(); }
  /// Kills the process if it still runs, and says how it ended.
  std::string stop();

private:
  os::descriptor listener_;
  std::string token_;
  std::string link_;
  os::child child_;
};

} // namespace roost
