#pragma once

#include "actors/client/client_session.hpp"
#include "tests/simulation/timeline.hpp"

#include <map>
#include <set>

namespace roost::simulation {

/// A real client session that spawns a random supervision tree and calls its actors.
class actor_workload {
public:
  static constexpr peer_id client = 2;

  actor_workload(timeline& time, std::function<void(wire::message)> send);

  void start(std::size_t calls);
  void receive(wire::message message);
  /// An actor has begun this call. Throws if that is a second time, or out of order. A life that is
  /// cut off may lag behind its successor.
  void began(object_id actor, object_id call, bool is_cut_off);
  /// Throws unless each call has been answered by an actor, or has failed with a death that it ran
  /// into.
  void check() const;
  [[nodiscard]] bool finished() const;
  void release_all();

private:
  class port;
  void add_nodes(wire::spawn& tree, object_id parent, int depth);

  timeline& time_;
  std::shared_ptr<client_session> session_;
  std::vector<std::shared_ptr<actor_link>> actors_;
  std::vector<future_handle> calls_;
  std::map<object_id, object_id> last_begun_;
  std::set<object_id> begun_;
};

} // namespace roost::simulation
