#pragma once

#include "actors/base/counter_map.hpp"
#include "actors/scheduler/graph/effects.hpp"
#include "actors/scheduler/graph/task.hpp"

#include <functional>
#include <vector>

namespace roost::scheduler {

/// Knows every task and object: what waits for what, who holds what, and what can be made again.
/// It knows nothing of resources. A task's address is good until `collect`, and for as long as it
/// is unfinished.
class graph {
public:
  /// Descriptions and put inputs are kept for recomputation up to `lineage_bytes_max`.
  graph(effects& out, std::uint64_t lineage_bytes_max);

  /// Adds a task, unless its id is known already. With `refusal` the task fails at once.
  void submit(wire::call&& call, const std::shared_ptr<const origin>& from, const error& refusal);
  /// Adds a value that a client gave. A large one starts as `placing` unless `on_nanny`.
  task* put(wire::put&& request, bool on_nanny);

  /// Declares an object whose outcome a later `put` will bring: a lock's turn, or the answer of
  /// the actor `callee`.
  void promise(object_id id, object_id callee = {});

  /// Records the outcome of an unfinished task or a `placing` object, and tells those who wait.
  void finish(task& done, wire::outcome outcome, peer_id holder);
  /// The same for a task with many outputs. It runs again if another has been lost meanwhile.
  void finish_outputs(task& done, std::vector<wire::outcome> outputs, peer_id holder);
  void fail(task& failed, const error& why);
  /// Sends an assigned task back, to wait for its inputs or for resources.
  void requeue(task& again);
  /// False if an input has been lost since the task became ready; it then waits again, or fails.
  bool confirm_ready(task& candidate);

  /// Runs a failed task again, with the failed tasks that it needs and those that failed with it.
  /// Returns why not, if it cannot. Any other task is left as it is.
  error retry(task& failed);

  void acquire(peer_id client, object_id id);
  void release(peer_id client, object_id id);
  void add_holder(object_id id, peer_id holder);
  /// Recomputes the object if that was its last copy.
  void remove_holder(task& object, peer_id holder, const std::string& why);
  /// Frees what nobody needs any more.
  void collect();

  /// Marks the task as changed, so that the journal saves it again.
  void touch(const task& x) { out_.note(persist::change::other, x.id); }

  struct restored {
    task object;
    std::vector<object_id> uses;
  };
  /// Takes a journal's objects, and works out their counts. Stored ones have no holders yet.
  void restore(std::vector<restored> all);
  /// After `restore`: finds out what each unfinished task waits for.
  void resume_waiting();
  /// Recomputes each stored object that has found no holder.
  void recompute_unheld(const std::string& why);

  /// The tasks that have become ready since the last call.
  std::vector<task_id> take_ready();
  [[nodiscard]] bool has_ready() const { return !ready_.empty(); }
  /// Called once for each task as it finishes.
  std::function<void(const task&)> on_finished;
  std::function<void(object_id)> on_forgotten;
  /// Called when a put value was lost and is `placing` again, to be fetched from its client.
  std::function<void(object_id)> on_sent_again;

  task* find(object_id id) { return tasks_.find(id); }
  [[nodiscard]] const task* find(object_id id) const { return tasks_.find(id); }
  /// The tasks and objects that match, in the order of submission.
  std::vector<task*> select(const std::function<bool(const task&)>& wanted);
  [[nodiscard]] const counter_map<object_id, task>& tasks() const { return tasks_; }
  /// The size of all small values that the scheduler holds.
  [[nodiscard]] std::uint64_t small_bytes() const { return small_bytes_; }
  /// Throws std::logic_error if the counts disagree with the tables.
  void validate() const;

private:
  task* define(object_id id);
  void inherit_description(task& item, const wire::put& request);
  /// Makes a described task unfinished again. `await_inputs` must follow.
  void revive(task& x, const std::string& note);
  void tell_holders(const task& x);
  void await_inputs(task& waiter);
  void record(task& done, wire::outcome outcome, peer_id holder);
  void propagate();
  void end_uses(task& done);
  void drop_hold(task& held);
  void drop_value(task& object);
  void drop_senders_copy(task& object);
  void drop_description(task& done);
  void lose(task& object, const std::string& why);
  void send_again(task& lost);
  void recompute(task& lost, const std::string& why);
  static std::uint64_t small_bytes_of(const task& x);
  static std::uint64_t lineage_bytes_of(const task& x);

  effects& out_;
  std::uint64_t lineage_bytes_max_;
  std::uint64_t lineage_bytes_ = 0;
  std::uint64_t small_bytes_ = 0;
  std::uint64_t next_order_ = 0;
  std::uint32_t losses_ = 0;
  counter_map<object_id, task> tasks_;
  std::vector<task_id> ready_;
  // Work lists, because a chain of a million tasks must not be walked on the stack.
  std::vector<task*> finished_;
  std::vector<object_id> unneeded_;
};

} // namespace roost::scheduler
