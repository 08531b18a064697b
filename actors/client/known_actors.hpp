#pragma once

#include "actors/client/actor_link.hpp"
#include "actors/client/call_queue.hpp"

#include <deque>
#include <map>

namespace roost {

/// The latest deaths of one actor, for its monitors. They are numbered from 0.
class death_log {
public:
  void add(wire::actor_news death);
  [[nodiscard]] std::uint64_t count() const { return dropped_ + kept_.size(); }
  /// Gives death number `seen`, which must exist, and advances `seen`. If that one has been
  /// dropped, it skips to the oldest that is kept, and throws `limit_exceeded`.
  wire::actor_news next(std::uint64_t& seen) const;

private:
  std::deque<wire::actor_news> kept_;
  std::uint64_t dropped_ = 0;
};

/// The actors to which a session has a handle or an unanswered call. The session's mutex guards it.
class known_actors {
public:
  struct actor {
    actor(call_queue::owner& session, object_id id, std::size_t window)
        : calls{session, id, window} {}

    call_queue calls;
    future_handle tree;
    std::weak_ptr<actor_link> link;
    std::size_t links = 0; ///< Two, while one is being destroyed and another has been made.
    bool is_due = false;
    error ended;
    death_log deaths;
  };

  /// Actors that have been forgotten, each with the future that kept its tree alive.
  using forgotten = std::vector<std::pair<object_id, future_handle>>;

  explicit known_actors(call_queue::owner& session) : session_{session} {}

  actor& add(object_id id, future_handle tree, std::size_t window);
  [[nodiscard]] actor* find(object_id id);
  [[nodiscard]] actor& at(object_id id) { return actors_.at(id); }

  /// False if the actor is not known.
  bool hear(const wire::actor_news& news);
  void answered(wire::answer& answer);
  void nanny_lost(const wire::peer_gone& gone);
  /// The scheduler has dealt with all that was sent before that number.
  void synced(std::uint64_t number);
  void fail_all(const error& why);

  /// Has the next `advance` look at that actor, or at all that have calls.
  void mark_due(object_id id);
  void mark_all_due();
  [[nodiscard]] bool any_is_due() const { return !due_.empty(); }
  /// Sends the calls that may go, and forgets the actors that have neither a handle nor a call.
  /// With `remembers_incarnations`, a later handle to one of those still learns of a lost state.
  forgotten advance(bool remembers_incarnations);

  /// An actor to which a call would be lost if the session ended now. Empty if there is none.
  [[nodiscard]] object_id needs_its_caller() const;
  [[nodiscard]] std::size_t open_tells() const;
  /// Fails the calls that have not left.
  void withdraw_all(const error& why);

private:
  call_queue::owner& session_;
  std::map<object_id, actor> actors_;
  std::map<object_id, task_id> incarnations_used_;
  std::vector<object_id> due_;
  std::uint64_t synced_ = 0;
};

} // namespace roost
