#pragma once

#include "actors/federation/link/link_role.hpp"
#include "actors/federation/node/node_role.hpp"
#include "actors/os/descriptor.hpp"

#include <roost/fl.hpp>

#include <condition_variable>
#include <thread>

// Links, nodes and simulations on threads of their own, for any language's apps.

namespace roost::fl::detail {

class service {
public:
  /// Calls `ready` once it has started. It is to end when `stop_event` is readable.
  using body = std::function<void(service& self)>;

  /// Returns when the body is ready, and throws if it fails before that.
  explicit service(body work);
  service(const service&) = delete;
  service& operator=(const service&) = delete;
  ~service();

  void ready();
  [[nodiscard]] int stop_event() const { return stop_.get(); }

  void request_stop() const { os::signal_event(stop_.get()); }
  bool wait(timeout limit);
  /// Waits, and throws what the body threw.
  void finish();

  std::vector<std::string> addresses; ///< A link's, once it is ready.
  run_result result;                  ///< Of a link or a simulation that has finished,
  std::string ending;                 ///< and why it ended before its last round, if it did.

private:
  os::descriptor stop_ = os::make_event();
  std::mutex mutex_;
  std::condition_variable changed_;
  bool ready_ = false;
  bool ended_ = false;
  error failure_;
  std::thread thread_;
};

std::shared_ptr<service> start_link(link_options options);
std::shared_ptr<service> start_exchange(std::shared_ptr<round_protocol> messages);
std::shared_ptr<service> start_node(node_settings chosen);
/// The runner is called by all nodes at once.
std::shared_ptr<service> start_simulation(link_options options, simulation_options nodes,
                                          task_runner run);

} // namespace roost::fl::detail
