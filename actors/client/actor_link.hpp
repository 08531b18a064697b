#pragma once

#include "actors/client/future_state.hpp"

namespace roost {

/// What the handles to one actor, or to one supervisor, share within a session.
class actor_link {
public:
  actor_link(future_handle tree, object_id id, std::uint32_t mailbox)
      : tree_{std::move(tree)}, id_{id}, mailbox_{mailbox} {}
  actor_link(const actor_link&) = delete;
  actor_link& operator=(const actor_link&) = delete;
  ~actor_link();

  [[nodiscard]] client_session& session() const { return tree_->session(); }
  /// The object that keeps its tree alive.
  [[nodiscard]] const future_handle& tree() const { return tree_; }
  [[nodiscard]] object_id id() const { return id_; }
  [[nodiscard]] std::uint32_t mailbox() const { return mailbox_; }

private:
  future_handle tree_;
  object_id id_;
  std::uint32_t mailbox_;
};

} // namespace roost
