#include "tests/simulation/waiting_worker.hpp"

#include <algorithm>

namespace roost::simulation {

using namespace std::chrono_literals;

namespace {
/// Longer than all delays of a run together.
constexpr nanoseconds alarm_trial = 600ms;
constexpr std::uint32_t mailbox_calls = 2;
} // namespace

class waiting_worker::port : public client_port {
public:
  explicit port(waiting_worker& owner) : worker{&owner} {}

  void wake() override {
    if (worker == nullptr)
      return;
    for (const auto& each : worker->session_->take_messages())
      worker->commit(is_one_of<wire::invoke>(each)
                         ? each
                         : wire::tunnel{.client = worker->session_->id(),
                                        .batch = wire::client_to_scheduler.encoded(each)});
  }
  void report(const wire::waiting& waits) override {
    if (worker != nullptr)
      worker->commit(waits);
  }
  [[nodiscard]] submitter on_behalf_of() const override {
    const auto& lease = worker->lease_;
    return {worker->task_ ? worker->task_->id : task_id{}, lease.tenant, lease.actor,
            lease.cpus > 0};
  }
  peer_id store(object_id /*id*/, std::span<const std::span<const std::byte>> /*all*/) override {
    throw std::logic_error{"no program puts a value"};
  }
  std::variant<loaded_object, load_failure> load(const wire::source& /*source*/) override {
    throw std::logic_error{"no program reads a value"};
  }
  wire::environment environment() override { return {}; }

  waiting_worker* worker;
};

waiting_worker::waiting_worker(timeline& time, wait_rules& rules, std::function<void()> ring)
    : time_{time}, rules_{rules}, ring_{std::move(ring)}, port_{std::make_shared<port>(*this)},
      session_{std::make_shared<client_session>(++rules.last_client, port_)} {}

waiting_worker::~waiting_worker() {
  port_->worker = nullptr;
  std::erase_if(rules_.lock_holders, [this](const auto& each) { return each.second == this; });
  session_->close(cancelled{});
}

void waiting_worker::later(nanoseconds delay, std::function<void()> event) {
  time_.after(delay, life_.guard([this, event = std::move(event)] {
    if (!dead)
      event();
  }));
}

void waiting_worker::commit(const wire::message& message) {
  std::string frame;
  append_ring_frame(message, frame);
  require(shared->write(frame) == frame.size(), "a ring is full");
  ring_();
}

void waiting_worker::receive(wire::message&& message) {
  if (dead)
    return;
  if (auto* batch = std::get_if<wire::assign>(&message)) {
    batches_.push_back(std::move(*batch));
  } else if (auto* more = std::get_if<wire::invoke>(&message)) {
    std::ranges::move(more->calls, std::back_inserter(calls_));
  } else if (const auto* place = std::get_if<wire::placed>(&message)) {
    commit(wire::done{place->request, {.stored_bytes = result_bytes}, place->request});
    task_.reset();
  } else if (const auto* tunnel = std::get_if<wire::tunnel>(&message)) {
    std::vector<wire::message> inner;
    require(wire::scheduler_to_client.decode(tunnel->batch, inner), "a tunnel is damaged");
    for (auto& each : inner) {
      const auto* news = std::get_if<wire::finished>(&each);
      if (is_one_of<wire::deadlocked>(each) || (news && news->outcome.error.is<unschedulable>()))
        judge_later(std::move(each));
      else
        hear(std::move(each));
    }
  } else {
    hear(std::move(message));
  }
  later(time_.up_to(50us), [this] { start_next(); });
}

void waiting_worker::hear(wire::message&& message) {
  session_->receive(message);
  session_->notify();
  later(time_.up_to(50us), [this] { wake_if_over(); });
}

void waiting_worker::judge_later(wire::message alarm) {
  const auto* circle = std::get_if<wire::deadlocked>(&alarm);
  if (circle != nullptr && !alarms_.insert(circle->number).second)
    return;
  require(time_.now() < rules_.last_progress + 2s, "a circle was found late");
  ++(circle != nullptr ? rules_.deadlocks : rules_.refusals);
  rules_.last_progress = time_.now() + alarm_trial;
  later(alarm_trial, [this, alarm = std::move(alarm), then = time_.now()] {
    const auto* ended = std::get_if<wire::deadlocked>(&alarm);
    // A kill for memory ends waits too.
    require(rules_.grows ||
                (ended != nullptr ? wait_ && session_->waits().is_latest_report(ended->number)
                                  : rules_.gpus_stuck_since(then) == rules_.gpus),
            "a false alarm: " +
                (ended ? ended->error : std::get<wire::finished>(alarm).outcome.error).message());
    hear(wire::message{alarm});
  });
}

void waiting_worker::start_next() {
  while (!task_ && !batches_.empty()) {
    auto& batch = batches_.front();
    if (const auto next = batch.tasks.front(); shared->claim(next.ticket, {time_.now(), 0})) {
      task_ = next;
      rules_.last_progress = std::max(rules_.last_progress, time_.now());
      lease_ = batch.lease;
      prefers_store_ = batch.prefers_store;
      levels_left_ = std::stoi(next.arguments);
      steps_left_ = rules_.only_calls_a_slow_actor ? 1 : 1 + time_.below(3);
      later(1us, [this] { rules_.grows && !is_actor() ? grow_and_step() : step(); });
    }
    batch.tasks.erase(batch.tasks.begin());
    if (batch.tasks.empty())
      batches_.pop_front();
  }
  if (!is_up_ || call_ || calls_.empty())
    return;
  call_ = calls_.front();
  calls_.pop_front();
  require(shared->claim(call_->ticket, {time_.now(), 0}), "a call has no ticket");
  levels_left_ = std::stoi(call_->arguments);
  steps_left_ = time_.below(3);
  later(rules_.only_calls_a_slow_actor ? 50ms : 1us, [this] { step(); });
}

void waiting_worker::grow_and_step() {
  if (memory_bytes >= growth_bytes)
    return step();
  memory_bytes += 20 * mebibyte;
  later(2ms, [this] { grow_and_step(); });
}

void waiting_worker::step() {
  rules_.last_progress = std::max(rules_.last_progress, time_.now());
  if (!awaited_lock_.empty()) {
    const auto* before = std::exchange(rules_.lock_holders[std::exchange(awaited_lock_, {})], this);
    require(before == nullptr || before == this || before->dead, "two workers hold one lock");
  }
  if (steps_left_-- == 0)
    return finish();
  if (rules_.only_calls_a_slow_actor)
    return is_actor() ? finish() : await({call(*some_other_actor(), false)});
  switch (levels_left_ > 0 ? time_.below(8) : 0) {
  case 1:
  case 2:
    return await({submit()});
  case 3:
    return await({submit(), submit()});
  case 4:
  case 5:
    return await({call(*some_other_actor(), false)});
  case 6:
    return tell(some_other_actor(), 4);
  case 7:
    awaited_lock_ = time_.one_in(2) ? "a" : "b";
    locks_.push_back(session_->claim_lock({.name = awaited_lock_}));
    session_->waits().bind_claim(locks_.back()->id());
    return await({locks_.back()});
  default:
    return later(time_.up_to(time_.one_in(4) ? 40ms : 1ms), [this] { step(); });
  }
}

void waiting_worker::let_locks_go() {
  locks_.clear();
  awaited_lock_.clear();
  std::erase_if(rules_.lock_holders, [this](const auto& each) { return each.second == this; });
}

void waiting_worker::finish() {
  let_locks_go();
  memory_bytes = mebibyte;
  if (call_) {
    commit(wire::answer{.id = std::exchange(call_, {})->id});
  } else if (is_actor()) {
    is_up_ = true;
    commit(wire::actor_up{task_->id});
  } else if (prefers_store_) {
    commit(wire::reserve{task_->ticket, result_bytes});
  } else {
    commit(wire::done{.ticket = std::exchange(task_, {})->ticket,
                      .outcome = {.value = std::string(result_bytes, 'x')},
                      .duration_ns = nanoseconds{10ms}.count()});
  }
  start_next();
}

future_handle waiting_worker::submit() {
  const std::array made{session_->mint()};
  session_->submit({.function = "f", .cpus = 1, .gpus = time_.one_in(4) ? 1U : 0U},
                   {{.id = made[0]->id(), .arguments = std::to_string(levels_left_ - 1)}}, made);
  return made[0];
}

std::shared_ptr<actor_link> waiting_worker::some_other_actor() {
  auto others = rules_.actors;
  std::erase_if(others, [&](const auto& x) { return x.id == lease_.actor; });
  const auto [tree, id] = others.at(time_.below(others.size()));
  return session_->actors().link(session_->adopt(tree), id, UINT32_MAX);
}

future_handle waiting_worker::call(const actor_link& to, bool is_tell) {
  auto future = session_->mint();
  const auto levels = is_tell && time_.one_in(2) ? 0 : levels_left_ - 1;
  session_->actors().call(to, {.call = {.id = future->id(), .arguments = std::to_string(levels)},
                               .future = future,
                               .is_tell = is_tell});
  return future;
}

void waiting_worker::tell(const std::shared_ptr<actor_link>& to, int count) {
  // As `actor_calls::call` would, but without a thread that sleeps.
  const auto has_room = [this, to] { return session_->actors().has_room(to->id(), mailbox_calls); };
  for (; count > 0 && has_room(); --count)
    call(*to, true);
  if (count == 0)
    return step();
  begin_wait(
      {},
      [this, to](std::size_t) {
        return std::vector{session_->actors().awaited(wire::wait_kind::mailbox, to->id(), {})};
      },
      has_room, [=, this] { tell(to, count); });
}

void waiting_worker::await(const std::vector<future_handle>& any) {
  begin_wait(
      {.is_urgent = !any.front()->callee()},
      [this, any](std::size_t most) {
        std::vector<wire::awaited> all;
        for (const auto& each : any)
          if (all.size() < most)
            all.push_back(session_->awaited(*each));
        return all;
      },
      [any] { return std::ranges::any_of(any, &future_state::done); },
      [this, any] {
        const auto failed = [](const auto& x) { return x->done() && x->outcome().error; };
        std::ranges::any_of(any, failed) ? finish() : step();
      });
}

void waiting_worker::begin_wait(wait_terms terms, known_wait::description describe,
                                std::function<bool()> is_over, std::function<void()> then) {
  is_over_ = std::move(is_over);
  then_ = std::move(then);
  wait_began_ = time_.now();
  wait_.emplace(session_->waits(), terms, std::move(describe));
  review(++wait_number_, 20ms);
}

void waiting_worker::review(std::uint64_t number, nanoseconds delay) {
  later(delay, [=, this] {
    wake_if_over();
    if (!wait_ || number != wait_number_)
      return;
    try {
      wait_->review();
      review(number, 200ms);
    } catch (const error&) {
      wait_.reset();
      finish();
    }
  });
}

void waiting_worker::wake_if_over() {
  if (!wait_ || !is_over_())
    return;
  wait_.reset();
  is_over_ = {};
  std::exchange(then_, {})();
}

} // namespace roost::simulation
