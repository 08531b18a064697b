#pragma once

// Only the broker includes this file, since it brings in CAF's headers.

#include "actors/channel/hub.hpp"
#include "actors/supervisor/supervisor.hpp"

#include <roost/caf_versions.hpp>

#include <deque>
#include <map>

namespace roost::channel {

struct blocking_work {
  helper who;
  /// Shared with the broker, which sends it again if the helper dies before starting it.
  std::shared_ptr<std::function<void()>> run;
};

struct work_done {
  helper who;
  error thrown;
  bool is_fault; ///< The helper ends after this answer.
};

} // namespace roost::channel

CAF_ALLOW_UNSAFE_MESSAGE_TYPE(roost::channel::blocking_work)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(roost::channel::work_done)
ROOST_CAF_TYPE(1, roost::channel::blocking_work)
ROOST_CAF_TYPE(2, roost::channel::work_done)

namespace roost::channel {

using helper_handle = caf_versions::server<blocking_work, work_done>;

/// How many threads the helpers of such a process need, if all block at once.
std::size_t helper_threads(peer_kind kind);

/// Supervises a broker's helpers, the actors that do its blocking work. Each is started when it is
/// first given work, and monitored. One that dies is restarted, and its next incarnation gets the
/// work that the last had not begun.
class helper_supervisor {
public:
  explicit helper_supervisor(caf::io::broker& parent) : parent_{parent} {}

  void offload(helper who, std::function<void()> work, std::function<void(const error&)> done);
  void answered(const work_done& answer);
  /// Restarts a helper that has died. Throws once the helpers have died too often.
  void died(const caf::actor_addr& address);
  [[nodiscard]] std::vector<wire::helper_status> status() const;

  /// Begins the shutdown. The remaining work still runs, but no `done` is called and deaths no
  /// longer count towards the limit.
  void begin_ending();
  [[nodiscard]] bool is_idle() const;
  /// Ends the helpers, which must be idle.
  void stop();

private:
  struct job {
    blocking_work work;
    std::function<void(const error&)> done;
  };
  struct child {
    helper_handle handle;
    std::deque<job> jobs;
    time_point busy_since;
    error fault; ///< Set from the answer that reports a fault until the helper is restarted.
  };

  void carry_out(const supervisor_effects& orders);
  void start(helper who);

  caf::io::broker& parent_;
  supervisor engine_{{.restarts_max = 10, .period = std::chrono::minutes{1}}};
  std::map<helper, child> children_;
  bool is_ending_ = false;
};

} // namespace roost::channel
