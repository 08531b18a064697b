#pragma once

#include "actors/scheduler/graph/intake.hpp"
#include "actors/scheduler/history/overview.hpp"
#include "actors/scheduler/jobs/output_relay.hpp"
#include "actors/scheduler/placement/nanny_orders.hpp"
#include "actors/scheduler/placement/replication.hpp"
#include "actors/scheduler/provision.hpp"
#include "actors/scheduler/recovery/graph_records.hpp"
#include "actors/scheduler/recovery/recovery.hpp"
#include "actors/scheduler/waits/locks.hpp"

#include <map>
#include <optional>

namespace roost::scheduler {

struct settings {
  /// The first host is the only one, so a task that it cannot fit fails at once.
  bool single_host = false;
  std::uint64_t lineage_bytes_max = 0;
  /// The memory allowed for one client's unfinished tasks: enough for nearly four million small
  /// ones.
  std::uint64_t intake_bytes_max = std::uint64_t{2} << 30;
  /// If set, it is called for each change to an object's record.
  std::function<void(const persist&)> audit{};
};

/// Tasks may submit tasks, down to this depth.
inline constexpr std::uint32_t nesting_max = 100;
/// The most slots that one nanny may be resized to.
inline constexpr int slots_max = 4096;

/// The scheduler as a state machine. Its events are peers joining, sending messages and leaving,
/// and `out` collects their effects.
class core {
public:
  explicit core(settings config);

  /// Not called for a client inside a worker, which joins by sending its first message.
  void client_joined(peer_id client);
  void client_left(peer_id client, time_point now);
  void from_client(peer_id client, wire::message&& message, time_point now);
  /// A nanny joins by sending its offer.
  void from_nanny(peer_id nanny, wire::message&& message, time_point now);
  void nanny_lost(peer_id nanny, const std::string& why, time_point now);

  /// Acts on the events so far. Returns when to be called again if nothing else happens.
  std::optional<time_point> settle(time_point now);

  // Recovery from a journal. journal::recoverable says in which order these are called.
  void restore(const journal::image& saved, time_point now);
  void client_returned(peer_id client) { output_.add_client(client); }
  void host_returned(peer_id nanny, wire::resume&& state, time_point now);
  void expect(const wire::message& message) { recovery_->expect(message); }
  [[nodiscard]] bool is_premature(std::span<const wire::message> messages) const {
    return recovery_->is_premature(messages);
  }
  void recovered(bool nannies_are_missing, time_point now);
  void save(journal::changes& to);
  [[nodiscard]] bool is_recovering() const { return recovery_.has_value(); }

  [[nodiscard]] const graph& tasks() const { return graph_; }
  [[nodiscard]] const placement& hosts() const { return placement_; }
  [[nodiscard]] const actor_trees& actors() const { return actors_; }
  [[nodiscard]] overview& shown() { return overview_; }
  provision& supply() { return provision_; }
  /// Throws std::logic_error if the tables disagree. They are sure to agree only after `settle`.
  void validate() const;

  effects out;

private:
  void submit(peer_id client, wire::submit&& request);
  std::shared_ptr<const origin> origin_for(peer_id client, wire::submit& request);
  void pass_event(wire::event&& news, time_point now);
  void estimate_for(origin& from);
  [[nodiscard]] error refusal(const demand& need) const;
  [[nodiscard]] wire::explained explanation_of(object_id id, time_point now);
  void cancel(task& unwanted, const std::string& why);
  void cancel_now(task& unwanted, const std::string& why);
  void enqueue_ready(time_point now);
  void enqueue_gang(task& gang, time_point now);

  void host_joined(peer_id nanny, const wire::offer& offer, time_point now);
  void add_host(peer_id nanny, const wire::offer& offer, time_point now);
  lease* lease_of(peer_id nanny, lease_id id);
  void drain(host& leaving);
  void pass_answer(peer_id nanny, wire::answer&& reply);
  bool dismiss_drained(time_point now);
  void report(peer_id nanny, wire::report&& result, time_point now);
  void returned(peer_id nanny, const wire::returned& tasks, time_point now);
  void end_run(lease& held, task& ran, wire::report&& result, time_point now);
  /// Ends the attempt of a task that is not, or no longer, on a lease.
  void end_run(const host& where, const std::string& worker, task& ran, wire::report&& result,
               time_point now);
  void give_back(lease& held, task& unstarted, time_point now);
  std::optional<time_point> break_deadlock(time_point now);

  void restart(peer_id client, const wire::restart& order, time_point now);
  void resize(peer_id client, const wire::resize& order);
  void note_changes();

  settings config_;
  graph graph_;
  placement placement_;
  replication replication_;
  output_relay output_;
  intake intake_{config_.intake_bytes_max};
  overview overview_;
  actor_trees actors_;
  gangs gangs_{graph_, placement_, out};
  task_owners owners_{placement_, actors_, gangs_};
  nanny_orders orders_{placement_, out};
  locks locks_{graph_, out};
  provision provision_{graph_, placement_, gangs_, replication_};
  std::set<peer_id> callers_; ///< The clients that have subscribed to an actor.
  std::vector<peer_id> leaving_;
  std::vector<peer_id> unwelcomed_;
  bool has_had_host_ = false;
  std::string last_loss_;
  std::shared_ptr<const origin> last_origin_;
  std::map<std::pair<wire::environment, std::string>, std::shared_ptr<duration_estimate>>
      estimates_;
  std::optional<time_point> deadlock_check_;

  std::optional<graph_records> records_;
  std::string saved_small_tables_;
  std::optional<recovery> recovery_;
  std::vector<std::pair<peer_id, wire::locate>> saved_questions_; ///< Asked again after recovery.
  stray_objects strays_{graph_, placement_};
};

} // namespace roost::scheduler
