#pragma once

#include "actors/os/network/spare_port.hpp"
#include "actors/worker/collective.hpp"
#include "actors/worker/executor.hpp"

#include <optional>

namespace roost {

/// The running task's place in its gang.
class membership {
public:
  /// Joins the gang: binds this member's sockets, and returns when every member has done so. Throws
  /// `invalid_request` in any task but a gang's member.
  membership();

  [[nodiscard]] const wire::joined& roster() const { return roster_; }
  /// A blocking socket that listens at this member's address.
  [[nodiscard]] int listener() const { return listener_.get(); }
  /// An address for each rank, with a port that is reserved but not bound. Throws if a host has
  /// none.
  [[nodiscard]] std::vector<std::string> spare_addresses() const;
  /// Its rank among the members on its nanny.
  [[nodiscard]] std::size_t local_rank() const;
  /// The environment variables that torchrun would set. Without a spare port, all but MASTER_PORT.
  [[nodiscard]] std::vector<std::pair<std::string, std::string>> variables() const;
  [[nodiscard]] collective& all() { return *all_; }
  /// Asks that, if this member now fails, the gang restart in fresh workers and with other ports,
  /// without using up a retry.
  void regroup() const;

private:
  task_id id_;
  os::descriptor listener_;
  os::spare_port spare_;
  wire::joined roster_;
  std::optional<collective> all_;
};

} // namespace roost
