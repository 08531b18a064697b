#pragma once

#include "actors/journal/format.hpp"
#include "actors/scheduler/placement/placement.hpp"
#include "actors/supervisor/supervisor.hpp"

#include <deque>
#include <map>
#include <set>

namespace roost::scheduler {

/// The origin of the ids that the scheduler mints, and the tenant of detached actors. No peer's
/// identity is this small.
inline constexpr peer_id scheduler_itself = 0xac;

/// Users' actors and their supervisors. Each incarnation ("life") of an actor is a task, so it is
/// placed, budgeted and blamed as one. This class decides when one starts and stops, and tells
/// callers where it is.
class actor_trees {
public:
  /// What it needs of the scheduler besides the graph.
  struct services {
    std::function<error(const demand&)> refusal;
    std::function<void(task&, const char* why)> cancel;
  };

  actor_trees(graph& tasks, const placement& hosts, effects& out, services core)
      : graph_{tasks}, hosts_{hosts}, out_{out}, core_{std::move(core)} {}

  // From clients, and from the clients inside actors' workers.
  void upload(peer_id client, wire::program_piece&& piece);
  void spawn(peer_id client, wire::spawn&& request, time_point now);
  void look_up(peer_id client, const wire::look_up& request);
  void subscribe(peer_id client, const wire::subscribe& request);
  void stop(object_id id, time_point now);
  void send_checkpoint(peer_id client, const wire::ask_checkpoint& request);
  void client_left(peer_id client, time_point now);

  // From nannies.
  void came_up(task_id life, time_point now);
  void keep_checkpoint(peer_id nanny, wire::checkpoint&& state);
  /// Marks the coming end of this incarnation as not its fault, so that it does not count towards
  /// its supervisor's restart limit.
  void excuse(task_id life);

  // Called by the graph in the middle of an update, so they only take note. `settle` acts later.
  void finished(const task& done);
  void forgotten(object_id id);

  void restore(const journal::image& saved, std::uint64_t first_number, time_point now);
  /// Writes to the journal what has changed since the last call.
  void save(journal::changes& out);
  /// Whether this incarnation has finished starting, so that callers may know of it.
  [[nodiscard]] bool has_come_up(task_id life) const;

  /// Carries out pending orders and due restarts. Returns whether it changed anything.
  bool settle(time_point now);
  [[nodiscard]] std::optional<time_point> deadline() const;

  [[nodiscard]] std::shared_ptr<const std::string> program(object_id id) const;
  [[nodiscard]] std::optional<wire::explained> explain(object_id id, time_point now) const;
  [[nodiscard]] std::vector<wire::actor_status> status() const;

private:
  // Journals store it as a number, so keep the order.
  enum class phase : std::uint8_t { restarting, starting, running, stopping, ended };

  struct node {
    wire::tree_node plan{};
    node* parent = nullptr;
    child_id place = 0; ///< Its index among its parent's children.
    std::vector<node*> children{};
    phase state = phase::restarting;
    std::uint32_t starts = 0;
    std::uint32_t failed_starts = 0; ///< How many starts in a row have failed.
    bool removed = false; ///< A user stopped it, so not even its supervisor's restart revives it.
    std::deque<error> deaths{};
    error ending{};
    std::set<peer_id> subscribers{};

    std::optional<supervisor> engine{}; // Set while it is a running supervisor.
    error escalated_death{};            ///< The child's death that made this supervisor give up.

    task_id life{}; // For an actor: the task of its current incarnation.
    bool excused = false;
    object_id checkpoint{};

    peer_id tenant = 0; // For a root: the client whose tree it is.
    bool wanted = true;
    bool saved = false;
    bool kept = false; ///< The scheduler holds it, because it is detached.
    std::vector<std::shared_ptr<const std::string>> programs{};

    [[nodiscard]] bool is_supervisor() const { return plan.spec.function.empty(); }
    [[nodiscard]] bool is_lone_root() const {
      return children.size() == 1 && children[0]->plan.name.empty();
    }
    [[nodiscard]] std::uint32_t restarts() const { return starts > 0 ? starts - 1 : 0; }
    [[nodiscard]] error_context context() const;
  };

  using upload_table = std::map<peer_id, std::pair<std::string, std::shared_ptr<std::string>>>;

  // actor_trees.cpp: the directory
  upload_table::node_type take_upload(peer_id client);
  node* find(object_id id);
  node& add_node(wire::tree_node&& plan, peer_id tenant);
  [[nodiscard]] error fault_in(const wire::spawn& request, peer_id tenant) const;
  [[nodiscard]] static std::vector<wire::member> members_of(const node& root);
  [[nodiscard]] wire::actor_news news_of(const node& x) const;
  void tell(const node& x, const error& death = {});
  void erase(node& x);

  // actor_lives.cpp: supervision
  static restart_policy policy_of(const node& supervising);
  void start(node& x, time_point now);
  void stop_life(node& x, time_point now);
  void check_started(node& x, time_point now);
  void life_ended(task_id life, error cause, time_point now);
  void died(node& x, exit_kind kind, const error& cause, time_point now);
  void end(node& x, const error& cause);
  void order(node& x, const supervisor_effects& orders);
  void carry_out(node& x, const supervisor_effect& effect, time_point now);

  // actor_records.cpp: the journal
  /// Marks the node's tree as changed, so that the journal saves it again.
  void touch(const node& x);
  void save_tree(node& root, journal::changes& out);
  void restore_tree(object_id id, const journal::image& saved, time_point now);

  graph& graph_;
  const placement& hosts_;
  effects& out_;
  services core_;
  std::uint64_t last_number_ = 0;
  std::map<object_id, node> nodes_;
  std::map<task_id, node*> lives_;
  std::map<std::string, node*> names_;
  upload_table uploads_;
  std::map<object_id, std::weak_ptr<const std::string>> programs_;

  std::deque<std::pair<node*, supervisor_effect>> orders_;
  std::deque<std::pair<task_id, error>> ended_lives_;
  std::vector<object_id> roots_to_check_;
  std::set<std::pair<time_point, object_id>> backoffs_;

  bool journalled_ = false;
  std::set<object_id> changed_;
  std::set<peer_id> changed_uploads_;
  std::set<object_id> saved_programs_;
};

} // namespace roost::scheduler
