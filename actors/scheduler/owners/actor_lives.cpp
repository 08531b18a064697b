// Runs actors under their supervisors: an order to start an actor becomes a task, and the end of
// that task becomes an event for the supervisor.

#include "actors/scheduler/owners/actor_trees.hpp"

#include "actors/base/overloaded.hpp"
#include "actors/scheduler/graph/retry_policy.hpp"

#include <algorithm>

namespace roost::scheduler {

namespace {

constexpr std::size_t deaths_kept = 3;

} // namespace

restart_policy actor_trees::policy_of(const node& supervising) {
  const auto& x = supervising.plan.policy;
  return {static_cast<restart_strategy>(x.strategy), x.restarts_max, nanoseconds{x.period_ns},
          nanoseconds{x.backoff_first_ns}, nanoseconds{x.backoff_max_ns}};
}

void actor_trees::order(node& x, const supervisor_effects& orders) {
  touch(x);
  for (const auto& each : orders)
    orders_.emplace_back(&x, each);
  if (const auto due = x.engine ? x.engine->deadline() : std::nullopt)
    backoffs_.emplace(*due, x.plan.id);
}

void actor_trees::start(node& x, time_point now) {
  x.state = phase::starting;
  ++x.starts;
  if (std::exchange(x.ending, {}))
    tell(x);
  if (x.is_supervisor()) {
    x.escalated_death = {};
    auto& engine = x.engine.emplace(policy_of(x));
    for (auto* child : x.children)
      if (!child->removed) {
        child->state = phase::restarting;
        child->failed_starts = 0;
        order(x, engine.add(child->place, static_cast<restart_type>(child->plan.restart), now));
      }
    return check_started(x, now);
  }
  x.life = {scheduler_itself, ++last_number_};
  lives_[x.life] = &x;
  const auto from =
      std::make_shared<const origin>(origin{.spec = x.plan.spec,
                                            .tenant = x.tenant,
                                            .estimate = std::make_shared<duration_estimate>(),
                                            .actor = x.plan.id});
  auto call = x.plan.call;
  call.id = x.life;
  graph_.submit(std::move(call), from, core_.refusal(demand::of(*from)));
  graph_.release(scheduler_itself, x.life);
}

/// A supervisor has started when all its children have.
void actor_trees::check_started(node& x, time_point now) {
  if (x.state != phase::starting || !x.engine || !x.engine->supervising() ||
      !std::ranges::all_of(x.children, [](const node* child) {
        return child->state == phase::running || child->state == phase::ended;
      }))
    return;
  x.state = phase::running;
  x.failed_starts = 0;
  if (x.parent != nullptr && x.parent->engine) {
    order(*x.parent, x.parent->engine->started(x.place, now));
    check_started(*x.parent, now);
  }
}

void actor_trees::came_up(task_id life, time_point now) {
  const auto found = lives_.find(life);
  if (found == lives_.end() || found->second->state != phase::starting)
    return;
  auto& x = *found->second;
  touch(x);
  x.state = phase::running;
  x.failed_starts = 0;
  tell(x);
  if (x.parent->engine)
    order(*x.parent, x.parent->engine->started(x.place, now));
  check_started(*x.parent, now);
}

void actor_trees::stop_life(node& x, time_point now) {
  x.state = phase::stopping;
  if (x.engine) {
    order(x, x.engine->stop(now));
  } else if (auto* life = graph_.find(x.life)) {
    tell(x);
    core_.cancel(*life, "it was stopped");
  }
}

void actor_trees::stop(object_id id, time_point now) {
  auto* x = find(id);
  if (x == nullptr || std::exchange(x->removed, true))
    return;
  touch(*x);
  if (x->parent == nullptr) {
    if (x->state != phase::ended)
      stop_life(*x, now);
    return;
  }
  auto& engine = x->parent->engine;
  if (engine)
    order(*x->parent, engine->remove(x->place, now));
  // A supervisor that has died, or is about to, gives no more orders for a child that is down.
  if (!engine || (!engine->supervising() && x->state == phase::restarting)) {
    end(*x, cancelled{{}, "it was stopped"});
    tell(*x);
  }
}

void actor_trees::excuse(task_id life) {
  if (const auto found = lives_.find(life); found != lives_.end())
    found->second->excused = true; // The incarnation's end follows in the same step.
}

void actor_trees::finished(const task& done) {
  if (done.from && done.from->actor)
    ended_lives_.emplace_back(done.id, done.outcome().error);
}

void actor_trees::life_ended(task_id life, error cause, time_point now) {
  const auto found = lives_.extract(life);
  if (!found)
    return;
  auto& x = *found.mapped();
  touch(x);
  x.life = {};
  const auto kind = std::exchange(x.excused, false) ? exit_kind::excused
                    : cause                         ? exit_kind::abnormal
                                                    : exit_kind::normal;
  if (!cause)
    cause = cancelled{{}, "it ended normally"};
  else if (cause.is<cancelled>())
    cause = cancelled{cause.context(), x.removed ? "it was stopped" : "its supervisor stopped it"};
  if (const auto* breach = cause.get_if<memory_budget_exceeded>())
    if (const auto larger =
            doubled_budget(*breach, x.plan.spec, hosts_.most_memory_for({.spec = x.plan.spec})))
      x.plan.spec.memory = *larger;
  auto context = x.context();
  context.worker = cause.context().worker;
  context.host = cause.context().host;
  died(x, kind, cause.with_context(context), now);
}

void actor_trees::died(node& x, exit_kind kind, const error& cause, time_point now) {
  const bool failed_to_start = x.state == phase::starting && kind == exit_kind::abnormal;
  x.state = phase::restarting;
  x.engine.reset();
  if (x.deaths.size() == deaths_kept)
    x.deaths.pop_front();
  x.deaths.push_back(cause);
  if (x.parent == nullptr || !x.parent->engine) {
    end(x, cause);
    return tell(x, cause);
  }
  auto& engine = *x.parent->engine;
  const bool was_supervising = engine.supervising();
  // Failed starts in a row are counted separately: slow ones would never reach a limit on restarts
  // within a period.
  const bool hopeless = failed_to_start && ++x.failed_starts > x.parent->plan.policy.restarts_max;
  const auto orders = hopeless ? engine.give_up(x.place, now) : engine.exited(x.place, kind, now);
  order(*x.parent, orders);

  if (was_supervising && !engine.supervising())
    x.parent->escalated_death = cause;

  // Decide first whether it will restart, since monitors are told that along with the death.
  const bool comes_back = std::ranges::none_of(
      orders, [&](const auto& each) { return each == supervisor_effect{child_removed{x.place}}; });
  const auto* above = x.parent;
  if (!comes_back &&
      (engine.supervising() || x.removed || above->parent == nullptr || above->removed))
    end(x, above->escalated_death ? above->escalated_death : cause);
  tell(x, cause);
}

/// Ends a node and its children for good, unless a supervisor above it is restarted.
void actor_trees::end(node& x, const error& cause) {
  if (x.state == phase::ended)
    return;
  x.state = phase::ended;
  const auto* escalated = cause.get_if<actor_died>();
  x.ending = actor_died{x.context(), escalated != nullptr ? escalated->cause : cause, x.restarts()};
  for (auto* child : x.children)
    if (child->state != phase::ended) {
      end(*child, cause);
      tell(*child);
    }
  if (x.parent == nullptr) {
    names_.erase(x.plan.name);
    roots_to_check_.push_back(x.plan.id);
  }
}

void actor_trees::carry_out(node& x, const supervisor_effect& effect, time_point now) {
  std::visit(overloaded{
                 [&](const start_child& e) { start(*x.children[e.child], now); },
                 [&](const stop_child& e) { stop_life(*x.children[e.child], now); },
                 [&](const child_removed& e) {
                   auto& child = *x.children[e.child];
                   if (child.state != phase::ended &&
                       (child.removed || (x.engine && x.engine->supervising()))) {
                     end(child, child.removed || child.deaths.empty()
                                    ? cancelled{{}, "it was stopped"}
                                    : child.deaths.back());
                     tell(child);
                   }
                   if (x.is_lone_root())
                     stop(x.plan.id, now);
                   check_started(x, now);
                 },
                 [&](const escalate& e) {
                   const auto& culprit = *x.children[e.child];
                   died(x, exit_kind::abnormal,
                        actor_died{culprit.context(), culprit.deaths.back().root_cause(),
                                   culprit.restarts()},
                        now);
                 },
                 [&](const supervisor_stopped&) {
                   died(x, exit_kind::normal, cancelled{x.context(), "it was stopped"}, now);
                 },
             },
             effect);
}

bool actor_trees::settle(time_point now) {
  for (; !backoffs_.empty() && backoffs_.begin()->first <= now;)
    if (auto* x = find(backoffs_.extract(backoffs_.begin()).value().second);
        x != nullptr && x->engine)
      order(*x, x->engine->tick(now));
  const bool busy = !orders_.empty() || !ended_lives_.empty() || !roots_to_check_.empty();
  while (!orders_.empty() || !ended_lives_.empty() || !roots_to_check_.empty()) {
    if (!orders_.empty()) {
      const auto [x, effect] = orders_.front();
      orders_.pop_front();
      carry_out(*x, effect, now);
    } else if (!ended_lives_.empty()) {
      const auto [life, cause] = ended_lives_.front();
      ended_lives_.pop_front();
      life_ended(life, cause, now);
    } else {
      auto* root = find(roots_to_check_.back());
      roots_to_check_.pop_back();
      if (root == nullptr)
        continue;
      touch(*root);
      if (root->state != phase::ended)
        stop(root->plan.id, now);
      else if (std::exchange(root->kept, false))
        graph_.release(scheduler_itself, root->plan.id);
      else if (!root->wanted)
        erase(*root);
    }
  }
  return busy;
}

std::optional<time_point> actor_trees::deadline() const {
  return backoffs_.empty() ? std::nullopt : std::optional{backoffs_.begin()->first};
}

} // namespace roost::scheduler
