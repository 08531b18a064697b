#pragma once

#include "actors/base/time.hpp"

#include <roost/restart.hpp>

#include <chrono>
#include <cstdint>
#include <deque>
#include <optional>
#include <variant>
#include <vector>

namespace roost {

enum class exit_kind {
  normal,
  abnormal,
  /// A death that a task caused. Like `abnormal`, but it is not counted towards the limit and its
  /// restart has no back-off.
  excused,
};

using child_id = std::uint64_t;

/// Start the child, and answer with `started`, or with `exited` if that fails.
struct start_child {
  child_id child;
  bool operator==(const start_child&) const = default;
};
/// Stop the child, by force if need be, and answer with `exited`.
struct stop_child {
  child_id child;
  bool operator==(const stop_child&) const = default;
};
/// The child is not running and is forgotten: it will not be started again.
struct child_removed {
  child_id child;
  bool operator==(const child_removed&) const = default;
};
/// This child's exit passed the restart limit, and all children have been stopped. The last effect.
struct escalate {
  child_id child;
  bool operator==(const escalate&) const = default;
};
/// `stop` has finished. The last effect.
struct supervisor_stopped {
  bool operator==(const supervisor_stopped&) const = default;
};

using supervisor_effect =
    std::variant<start_child, stop_child, child_removed, escalate, supervisor_stopped>;
using supervisor_effects = std::vector<supervisor_effect>;

/// Decides when children start, stop and restart, as an Erlang/OTP supervisor does, with back-off.
///
///     add ──▶ waiting ──▶ starting ──▶ running ──▶ stopping ──▶ removed
///                ▲            │           │            │
///                └────────────┴─ exited ──┴────────────┘
///
/// Siblings stop one at a time, the last added first. Under `one_for_one` children start
/// independently; otherwise one at a time, in order, once nobody is left to stop. A transient
/// child that exits normally is removed, so a later restart of its group does not bring it back.
///
/// Each child ends with one `child_removed`, and the supervisor with either one `escalate` or one
/// `supervisor_stopped`. Events about an unknown child, or that do not fit its state, are late news
/// and are ignored.
class supervisor {
public:
  /// The supervisor's state without any times, to be saved in a journal.
  struct memento {
    struct child {
      child_id id = 0;
      restart_type type = restart_type::permanent;
      std::uint32_t state = 0;
      bool must_stop = false;
      bool leaving = false;
      std::uint32_t starts = 0;
    };
    std::uint32_t phase = 0;
    std::optional<child_id> culprit{};
    std::vector<child> children{};
    std::uint32_t recent_restarts = 0;
  };

  /// Throws `std::invalid_argument` for a negative duration.
  explicit supervisor(restart_policy policy);
  /// Restores a supervisor. Its recent restarts count as having happened `now`, and back-offs are
  /// over.
  supervisor(restart_policy policy, const memento& saved, time_point now);
  [[nodiscard]] memento save() const;

  /// Appends a child. Throws `std::invalid_argument` if the id is in use. A supervisor that is
  /// ending or has ended answers `child_removed`.
  [[nodiscard]] supervisor_effects add(child_id child, restart_type type, time_point now);
  [[nodiscard]] supervisor_effects started(child_id child, time_point now);
  [[nodiscard]] supervisor_effects exited(child_id child, exit_kind kind, time_point now);
  /// Stops the child at once and for good. Its siblings are not affected.
  [[nodiscard]] supervisor_effects remove(child_id child, time_point now);
  /// Takes the place of `exited` for a child that is not worth another start, and escalates.
  [[nodiscard]] supervisor_effects give_up(child_id child, time_point now);
  /// Stops every child. It takes the place of an escalation under way, and does nothing once the
  /// supervisor has `ended`.
  [[nodiscard]] supervisor_effects stop(time_point now);
  [[nodiscard]] supervisor_effects tick(time_point now);

  /// When `tick` next has something to do.
  [[nodiscard]] std::optional<time_point> deadline() const;
  /// How often the child has been started again, for any reason; 0 for an unknown child.
  [[nodiscard]] unsigned restarts(child_id child) const;
  /// False from the moment that it begins to escalate or to stop.
  [[nodiscard]] bool supervising() const { return phase_ == phase::supervising; }
  /// Whether `escalate` or `supervisor_stopped` has been emitted.
  [[nodiscard]] bool ended() const { return phase_ == phase::ended; }

  /// Throws `std::logic_error` if an invariant is broken.
  void validate() const;

private:
  // Journals store these as numbers, so keep their order.
  enum class phase { supervising, ending, ended };
  enum class child_state { waiting, starting, running, stopping };

  struct entry {
    child_id id = 0;
    restart_type type = restart_type::permanent;
    child_state state = child_state::waiting;
    /// It is alive, and is being stopped or awaits its turn to be.
    bool must_stop = false;
    /// It is removed when it next exits.
    bool leaving = false;
    unsigned starts = 0;
    time_point not_before = time_point::min();
  };
  using position = std::vector<entry>::iterator;

  position find(child_id child);
  [[nodiscard]] bool ordered() const;
  [[nodiscard]] const entry* next_in_order() const;
  void restart(position child, exit_kind kind, time_point now);
  void begin_ending();
  void advance(time_point now, supervisor_effects& out);
  void stop_next(supervisor_effects& out);
  void start_due(time_point now, supervisor_effects& out);

  restart_policy policy_;
  phase phase_ = phase::supervising;
  std::optional<child_id> culprit_;
  std::vector<entry> children_;
  std::deque<time_point> counted_restarts_;
};

} // namespace roost
