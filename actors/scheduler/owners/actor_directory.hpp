#pragma once

#include "actors/scheduler/waits/explainer.hpp"
#include "actors/supervisor/supervisor.hpp"

#include <array>
#include <deque>
#include <map>
#include <set>

namespace roost::scheduler {

/// The origin of the ids that the scheduler mints, and the tenant of detached actors. No peer's
/// identity is this small.
inline constexpr peer_id scheduler_itself = 0xac;

inline constexpr std::array strategy_names{"one_for_one", "one_for_all", "rest_for_one"};

// Journals store it as a number, so keep the order.
enum class actor_phase : std::uint8_t { restarting, starting, running, stopping, ended };

/// An actor or a supervisor in a supervision tree.
struct actor_node {
  wire::tree_node plan{};
  actor_node* parent = nullptr;
  child_id place = 0; ///< Its number among its parent's children, which ascend.
  std::vector<actor_node*> children{};
  actor_phase state = actor_phase::restarting;
  std::uint32_t starts = 0;
  std::uint32_t failed_starts = 0; ///< How many starts in a row have failed.
  bool removed = false; ///< A user stopped it, so not even its supervisor's restart revives it.
  std::deque<error> deaths{};
  /// Its supervisor is ending, and whether that starts again decides if the last death was final.
  bool has_untold_death = false;
  error ending{};
  std::set<peer_id> subscribers{};

  std::optional<supervisor> engine{}; // Set while it is a running supervisor.
  error escalated_death{};            ///< The child's death that made this supervisor give up.

  task_id incarnation{}; // For an actor: the task of its current incarnation.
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
  /// Whether it was added to a running supervisor and has ended, so that it never starts again.
  [[nodiscard]] bool is_spent() const { return plan.is_added && state == actor_phase::ended; }
  [[nodiscard]] actor_node& child_at(child_id number) const;
  [[nodiscard]] actor_node& root();
  [[nodiscard]] error_context context() const;
  /// Only for a supervisor.
  [[nodiscard]] restart_policy policy() const;
};

/// Which actors exist, under what names, and who wants to hear of them.
class actor_directory {
public:
  actor_directory(graph& tasks, const placement& hosts, effects& out)
      : graph_{tasks}, placement_{hosts}, out_{out} {}

  actor_node& add(wire::tree_node&& plan, peer_id tenant);
  /// Forgets a node and all below it.
  void erase(actor_node& x);
  actor_node* find(object_id id);
  [[nodiscard]] bool contains(object_id id) const { return nodes_.contains(id); }

  /// Lets clients look a root up by its name, if it has one.
  void publish(actor_node& root);
  void withdraw(const actor_node& root) { names_.erase(root.plan.name); }
  [[nodiscard]] bool is_taken(const std::string& name) const { return names_.contains(name); }
  [[nodiscard]] static wire::spawned describe(const actor_node& root, std::uint64_t request);

  /// A new id for an incarnation or a checkpoint.
  object_id mint_id() { return {scheduler_itself, ++last_number_}; }
  /// Makes that task the actor's incarnation, or with an empty id leaves it none.
  void set_incarnation(actor_node& x, task_id incarnation);
  [[nodiscard]] actor_node* actor_of(task_id incarnation) const;
  /// Whether this incarnation has finished starting, so that callers may know of it.
  [[nodiscard]] bool has_come_up(task_id incarnation) const;

  void look_up(peer_id client, const wire::look_up& request);
  void subscribe(peer_id client, const wire::subscribe& request);
  /// Ends the client's subscriptions, and returns the roots of its trees.
  std::vector<object_id> client_left(peer_id client);
  /// Tells the actor's subscribers where it is, and of its death if there was one.
  void tell(actor_node& x, const error& death = {});

  [[nodiscard]] std::optional<wire::explained> explain(object_id id, const explainer& words,
                                                       time_point now) const;
  [[nodiscard]] wait_graph::actor_facts facts_of(object_id id) const;
  [[nodiscard]] std::vector<wire::actor_status> status() const;

  /// Begins to note changes for a journal, and numbers ids after `first_number`.
  void start_journal(std::uint64_t first_number);
  /// Marks the node's tree as changed, so that the journal saves it again.
  void touch(const actor_node& x);
  /// The roots of the trees that have changed since the last call.
  std::set<object_id> take_changed() { return std::exchange(changed_, {}); }

private:
  [[nodiscard]] wire::actor_news news_of(const actor_node& x) const;

  graph& graph_;
  const placement& placement_;
  effects& out_;
  std::uint64_t last_number_ = 0;
  std::map<object_id, actor_node> nodes_;
  std::map<task_id, actor_node*> incarnations_;
  std::map<std::string, actor_node*> names_;
  bool journalled_ = false;
  std::set<object_id> changed_;
};

} // namespace roost::scheduler
