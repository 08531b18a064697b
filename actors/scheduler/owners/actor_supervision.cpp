#include "actors/scheduler/owners/actor_supervision.hpp"

#include "actors/base/overloaded.hpp"
#include "actors/scheduler/graph/retry_policy.hpp"
#include "actors/scheduler/owners/task_traits.hpp"

#include <algorithm>

namespace roost::scheduler {

namespace {

constexpr std::size_t deaths_kept = 3;

} // namespace

origin actor_supervision::origin_of(const wire::tree_node& plan, peer_id tenant) {
  origin from{.spec = plan.spec,
              .tenant = tenant,
              .estimate = std::make_shared<duration_estimate>(),
              .actor = plan.id};
  from.traits = traits_of(from);
  return from;
}

void actor_supervision::resume(actor_node& x, const supervisor::memento& saved, time_point now) {
  x.engine.emplace(x.policy(), saved, now);
  backoffs_.emplace(now, x.plan.id);
}

void actor_supervision::order(actor_node& x, const supervisor_effects& orders) {
  directory_.touch(x);
  for (const auto& each : orders)
    orders_.emplace_back(&x, each);
  if (const auto due = x.engine ? x.engine->deadline() : std::nullopt)
    backoffs_.emplace(*due, x.plan.id);
}

void actor_supervision::start(actor_node& x, time_point now) {
  if (std::exchange(x.has_untold_death, false))
    directory_.tell(x, x.deaths.back());
  x.state = actor_phase::starting;
  ++x.starts;
  if (std::exchange(x.ending, {}))
    directory_.tell(x);
  if (x.is_supervisor()) {
    x.escalated_death = {};
    auto& engine = x.engine.emplace(x.policy());
    for (auto* child : x.children)
      if (!child->removed && !child->is_spent()) {
        child->state = actor_phase::restarting;
        child->failed_starts = 0;
        order(x, engine.add(child->place, static_cast<restart_type>(child->plan.restart), now));
      }
    return check_started(x, now);
  }
  directory_.set_incarnation(x, directory_.mint_id());
  const auto from = std::make_shared<const origin>(origin_of(x.plan, x.tenant));
  auto call = x.plan.call;
  call.id = x.incarnation;
  graph_.submit(std::move(call), from, admission_.refusal(demand::of(*from)));
  graph_.release(scheduler_itself, x.incarnation);
}

void actor_supervision::start_added(actor_node& x, time_point now) {
  // Without an engine the supervisor is about to start again, and with it all its children.
  if (auto& engine = x.parent->engine)
    order(*x.parent, engine->add(x.place, static_cast<restart_type>(x.plan.restart), now));
}

void actor_supervision::drop_spent(actor_node& x) {
  // An order that is still to come could name one of them.
  if (!orders_.empty() || !x.engine || !x.engine->supervising())
    return;
  std::erase_if(x.children, [&](actor_node* child) {
    const bool is_spent = child->is_spent();
    if (is_spent)
      directory_.erase(*child);
    return is_spent;
  });
}

/// A supervisor has started when all its children have.
void actor_supervision::check_started(actor_node& x, time_point now) {
  if (x.state != actor_phase::starting || !x.engine || !x.engine->supervising() ||
      !std::ranges::all_of(x.children, [](const actor_node* child) {
        return child->state == actor_phase::running || child->state == actor_phase::ended;
      }))
    return;
  x.state = actor_phase::running;
  x.failed_starts = 0;
  if (x.parent != nullptr && x.parent->engine) {
    order(*x.parent, x.parent->engine->started(x.place, now));
    check_started(*x.parent, now);
  }
}

void actor_supervision::came_up(task_id incarnation, time_point now) {
  auto* found = directory_.actor_of(incarnation);
  if (found == nullptr || found->state != actor_phase::starting)
    return;
  auto& x = *found;
  directory_.touch(x);
  x.state = actor_phase::running;
  x.failed_starts = 0;
  directory_.tell(x);
  if (x.parent->engine)
    order(*x.parent, x.parent->engine->started(x.place, now));
  check_started(*x.parent, now);
}

void actor_supervision::stop_incarnation(actor_node& x, time_point now) {
  x.state = actor_phase::stopping;
  if (x.engine) {
    order(x, x.engine->stop(now));
  } else if (auto* incarnation = graph_.find(x.incarnation)) {
    directory_.tell(x);
    cancel_(*incarnation, "it was stopped");
  }
}

void actor_supervision::stop(object_id id, time_point now) {
  auto* x = directory_.find(id);
  if (x == nullptr || std::exchange(x->removed, true))
    return;
  directory_.touch(*x);
  if (x->parent == nullptr) {
    if (x->state != actor_phase::ended)
      stop_incarnation(*x, now);
    return;
  }
  auto& engine = x->parent->engine;
  if (engine)
    order(*x->parent, engine->remove(x->place, now));
  // A supervisor that has died, or is about to, gives no more orders for a child that is down.
  if (!engine || (!engine->supervising() && x->state == actor_phase::restarting)) {
    end(*x, cancelled{{}, "it was stopped"});
    directory_.tell(*x);
  }
}

void actor_supervision::excuse(task_id incarnation) {
  if (auto* found = directory_.actor_of(incarnation))
    found->excused = true; // The incarnation's end follows in the same step.
}

void actor_supervision::finished(const task& done) {
  if (done.from && done.from->actor)
    ended_incarnations_.emplace_back(done.id, done.outcome().error);
}

void actor_supervision::forgotten(object_id id) {
  if (auto* root = directory_.find(id); root != nullptr && root->parent == nullptr) {
    root->wanted = false;
    roots_to_check_.push_back(id);
  }
}

void actor_supervision::incarnation_ended(task_id incarnation, error cause, time_point now) {
  auto* found = directory_.actor_of(incarnation);
  if (found == nullptr)
    return;
  auto& x = *found;
  directory_.touch(x);
  directory_.set_incarnation(x, {});
  const auto kind = std::exchange(x.excused, false) ? exit_kind::excused
                    : cause                         ? exit_kind::abnormal
                                                    : exit_kind::normal;
  if (!cause)
    cause = cancelled{{}, "it ended normally"};
  else if (cause.is<cancelled>())
    cause = cancelled{cause.context(), x.removed ? "it was stopped" : "its supervisor stopped it"};
  if (const auto* breach = cause.get_if<memory_budget_exceeded>())
    if (const auto larger = doubled_budget(*breach, x.plan.spec,
                                           placement_.most_memory_for(origin_of(x.plan, x.tenant))))
      x.plan.spec.memory = *larger;
  auto context = x.context();
  context.worker = cause.context().worker;
  context.host = cause.context().host;
  died(x, kind, cause.with_context(context), now);
}

void actor_supervision::died(actor_node& x, exit_kind kind, const error& cause, time_point now) {
  const bool failed_to_start = x.state == actor_phase::starting && kind == exit_kind::abnormal;
  x.state = actor_phase::restarting;
  x.engine.reset();
  if (x.deaths.size() == deaths_kept)
    x.deaths.pop_front();
  x.deaths.push_back(cause);
  if (x.parent == nullptr || !x.parent->engine) {
    end(x, cause);
    return directory_.tell(x, cause);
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
  x.has_untold_death = !comes_back && !x.ending;
  directory_.tell(x, x.has_untold_death ? error{} : cause);
}

/// Ends a node and its children for good, unless a supervisor above it is restarted.
void actor_supervision::end(actor_node& x, const error& cause) {
  if (x.state == actor_phase::ended)
    return;
  x.state = actor_phase::ended;
  const auto* escalated = cause.get_if<actor_died>();
  x.ending = actor_died{x.context(), escalated != nullptr ? escalated->cause : cause, x.restarts()};
  for (auto* child : x.children)
    if (child->state != actor_phase::ended) {
      end(*child, cause);
      directory_.tell(*child);
    }
  if (x.parent == nullptr) {
    directory_.withdraw(x);
    roots_to_check_.push_back(x.plan.id);
  }
}

void actor_supervision::carry_out(actor_node& x, const supervisor_effect& effect, time_point now) {
  std::visit(overloaded{
                 [&](const start_child& e) { start(x.child_at(e.child), now); },
                 [&](const stop_child& e) { stop_incarnation(x.child_at(e.child), now); },
                 [&](const child_removed& e) {
                   auto& child = x.child_at(e.child);
                   if (child.state != actor_phase::ended &&
                       (child.removed || (x.engine && x.engine->supervising()))) {
                     end(child, child.removed || child.deaths.empty()
                                    ? cancelled{{}, "it was stopped"}
                                    : child.deaths.back());
                     directory_.tell(child);
                   }
                   if (x.is_lone_root())
                     stop(x.plan.id, now);
                   check_started(x, now);
                 },
                 [&](const escalate& e) {
                   const auto& culprit = x.child_at(e.child);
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

bool actor_supervision::settle(time_point now) {
  for (; !backoffs_.empty() && backoffs_.begin()->first <= now;)
    if (auto* x = directory_.find(backoffs_.extract(backoffs_.begin()).value().second);
        x != nullptr && x->engine)
      order(*x, x->engine->tick(now));
  const bool busy = !orders_.empty() || !ended_incarnations_.empty() || !roots_to_check_.empty();
  while (!orders_.empty() || !ended_incarnations_.empty() || !roots_to_check_.empty()) {
    if (!orders_.empty()) {
      const auto [x, effect] = orders_.front();
      orders_.pop_front();
      carry_out(*x, effect, now);
    } else if (!ended_incarnations_.empty()) {
      const auto [incarnation, cause] = ended_incarnations_.front();
      ended_incarnations_.pop_front();
      incarnation_ended(incarnation, cause, now);
    } else {
      auto* root = directory_.find(roots_to_check_.back());
      roots_to_check_.pop_back();
      if (root == nullptr)
        continue;
      directory_.touch(*root);
      if (root->state != actor_phase::ended)
        stop(root->plan.id, now);
      else if (std::exchange(root->kept, false))
        graph_.release(scheduler_itself, root->plan.id);
      else if (!root->wanted)
        directory_.erase(*root);
    }
  }
  return busy;
}

std::optional<time_point> actor_supervision::deadline() const {
  return backoffs_.empty() ? std::nullopt : std::optional{backoffs_.begin()->first};
}

} // namespace roost::scheduler
