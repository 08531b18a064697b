#pragma once

#include "actors/nanny/core/effects.hpp"

#include <map>

namespace roost::nanny {

/// The unanswered calls that one worker runs on a thread beside its task, for Python's
/// `client.run`. They travel as an actor's calls do.
class side_calls {
public:
  [[nodiscard]] bool empty() const { return calls_.empty(); }
  void add(effects& out, worker_id worker, reply_path back, wire::invoke&& calls);
  void answered(effects& out, wire::answer&& answer);
  /// The worker has died. The calls are returned if it was stopped, and otherwise fail.
  void close(effects& out, const error& cause);

private:
  struct call {
    reply_path back;
    object_id actor;
    task_id task;
  };

  std::map<object_id, call> calls_;
};

} // namespace roost::nanny
