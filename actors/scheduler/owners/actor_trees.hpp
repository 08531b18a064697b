#pragma once

#include "actors/scheduler/owners/actor_programs.hpp"
#include "actors/scheduler/owners/actor_supervision.hpp"

namespace roost::scheduler {

/// Users' actors and their supervisors. Each incarnation of an actor is a task, so it is placed,
/// budgeted and blamed as one. This class admits new trees and keeps their checkpoints.
class actor_trees {
public:
  actor_trees(graph& tasks, const placement& hosts, const admission& gate, effects& out,
              actor_supervision::canceller cancel)
      : graph_{tasks}, admission_{gate}, out_{out}, directory_{tasks, hosts, out},
        supervision_{tasks, hosts, gate, directory_, std::move(cancel)} {}

  /// Starts a new tree, or adds a child to a running supervisor.
  void spawn(peer_id client, wire::spawn&& request, time_point now);
  void client_left(peer_id client, time_point now);
  void send_checkpoint(peer_id client, const wire::ask_checkpoint& request);
  void keep_checkpoint(peer_id nanny, wire::checkpoint&& state);

  actor_programs& programs() { return programs_; }
  actor_directory& directory() { return directory_; }
  actor_supervision& supervision() { return supervision_; }
  [[nodiscard]] actor_programs::program program(object_id id) const { return programs_.find(id); }
  [[nodiscard]] std::vector<wire::actor_status> status() const { return directory_.status(); }

private:
  [[nodiscard]] error fault_in(const wire::spawn& request, peer_id tenant) const;
  [[nodiscard]] static error fault_in_adding(const wire::tree_node& child, const actor_node* above);

  graph& graph_;
  const admission& admission_;
  effects& out_;
  actor_programs programs_;
  actor_directory directory_;
  actor_supervision supervision_;
};

} // namespace roost::scheduler
