#pragma once

#include "actors/scheduler/control/membership.hpp"
#include "actors/scheduler/control/persistence.hpp"
#include "actors/scheduler/control/submissions.hpp"
#include "actors/scheduler/history/stack_survey.hpp"
#include "actors/scheduler/jobs/output_relay.hpp"
#include "actors/scheduler/owners/task_traits.hpp"
#include "actors/scheduler/waits/deadlock.hpp"
#include "actors/scheduler/waits/stall_watch.hpp"
#include "messages/wire/limits.hpp"

#include <optional>

namespace roost::scheduler {

struct settings {
  /// The first host is the only one, so a task that it cannot fit fails at once.
  bool single_host = false;
  std::uint64_t lineage_bytes_max = 0;
  /// The memory allowed for one client's unfinished tasks: enough for nearly four million small
  /// ones.
  std::uint64_t intake_bytes_max = std::uint64_t{2} << 30;
  /// Past this much of small values, tasks store their results. Past twice `intake_bytes_max`, a
  /// small value that is put is refused.
  std::uint64_t small_bytes_max = wire::small_results_bytes_max;
  /// If set, it is called for each change to an object's record.
  std::function<void(const persist&)> audit{};
};

/// The most slots that one nanny may be resized to.
inline constexpr int slots_max = 4096;

/// The scheduler as a state machine. Its events are peers joining, sending messages and leaving,
/// and `out` collects their effects. It passes each event to the part that owns the tables
/// concerned.
class core {
public:
  explicit core(settings config);

  /// Not called for a client inside a worker, which joins by sending its first message.
  void client_joined(peer_id client);
  void client_left(peer_id client, time_point now);
  void from_client(peer_id client, wire::message&& message, time_point now);
  void nanny_connected(peer_id nanny) { membership_.nanny_connected(nanny); }
  /// A nanny joins by sending its offer.
  void from_nanny(peer_id nanny, wire::message&& message, time_point now);
  void nanny_lost(peer_id nanny, const std::string& why, time_point now) {
    membership_.nanny_lost(nanny, why, now);
  }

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
  void put(wire::put&& request);
  void outlive(peer_id client, const wire::outlive& order);
  void retry(peer_id client, const wire::retry& order);
  void subscribe(peer_id client, const wire::subscribe& request);
  void stop_actor(const wire::stop_actor& order, time_point now);
  void task_waits(peer_id nanny, wire::waiting&& report, time_point now);
  [[nodiscard]] std::vector<const task*> waiting_gangs() const;
  void pass_output(const host& where, wire::output&& piece, time_point now);
  void pass_event(wire::event&& news, time_point now);
  [[nodiscard]] wire::explained explanation_of(object_id id, time_point now);
  void restart(peer_id client, const wire::restart& order, time_point now);
  void resize(peer_id client, const wire::resize& order);
  void note_changes();

  settings config_;
  graph graph_{out, config_.lineage_bytes_max};
  placement placement_{graph_, out, config_.single_host, config_.small_bytes_max};
  replication replication_{graph_, placement_, out};
  admission admission_{placement_, config_.single_host};
  output_relay output_{out};
  locks locks_{graph_, out};
  queues queues_{graph_, out, scheduler_itself};
  wait_graph waits_{graph_, placement_, locks_, queues_,
                    [this](object_id actor) { return actors_.directory().facts_of(actor); }};
  explainer explainer_{graph_, placement_, waits_};
  overview overview_{explainer_, [this](object_id actor, time_point now) {
                       return actors_.directory().explain(actor, explainer_, now);
                     }};
  stack_survey surveys_{graph_, placement_, out};
  actor_trees actors_{graph_, placement_, admission_, out,
                      [this](task& x, const char* why) { attempts_.cancel(x, why); }};
  actor_callers callers_{graph_, out};
  gangs gangs_{graph_,
               placement_,
               replication_,
               {&traits_of, [this](wire::output&& piece) { output_.announce(std::move(piece)); },
                [this](task_id gang, time_point now, auto take) {
                  surveys_.read_stacks(gang, now, std::move(take));
                }},
               out};
  task_owners owners_{placement_, actors_, gangs_};
  nanny_orders orders_{placement_, out};
  deadlock_watch deadlocks_{
      graph_,     placement_, waits_,
      explainer_, out,        [this](const demand& need) { return provision_.may_add_host(need); }};
  stall_watch stalls_{graph_,     placement_, waits_,
                      explainer_, out,        [this] { return waiting_gangs(); }};
  provision provision_{graph_, placement_, gangs_, replication_};
  std::optional<recovery> recovery_;
  auto_budgets budgets_{graph_, placement_};
  submissions submissions_{
      graph_, placement_, admission_, provision_, owners_, budgets_, config_.intake_bytes_max};
  attempts attempts_{graph_, placement_, owners_, locks_, budgets_, overview_, recovery_, out};
  membership membership_{graph_,    placement_, replication_, provision_, admission_,
                         attempts_, orders_,    overview_,    out};
  persistence persistence_{graph_, placement_, replication_, actors_, callers_,
                           gangs_, locks_,     queues_,      orders_, provision_};
  stray_objects strays_{graph_, placement_};
};

} // namespace roost::scheduler
