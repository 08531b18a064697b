#include "actors/client/wait_list.hpp"

#include "actors/os/threads.hpp"

#include <algorithm>
#include <unistd.h>

namespace roost {

namespace {

/// A wait that is not urgent costs no message if it ends within this time.
constexpr std::chrono::milliseconds first_review{20};
constexpr std::chrono::milliseconds wait_review_interval{200};
constexpr std::chrono::milliseconds interruption_interval{50};
/// Each review may list this many times more futures, so that only a long wait costs a long list.
constexpr std::size_t awaited_growth = 16;
constexpr std::size_t awaited_max = 1 << 20;

thread_local const wait_interrupter* innermost_interrupter = nullptr;

} // namespace

void wait_list::refuse_port_thread() const {
  if (port_thread_.load() == std::this_thread::get_id())
    throw error{deadlock{{},
                         {"a callback waits for the cluster",
                          "its client waits for that callback to return, and hears nothing"}}};
}

void wait_list::add_claim(object_id claim) {
  const std::lock_guard held{mutex_};
  claims_[claim] = 0;
  has_claims_ = true;
}

void wait_list::bind_claim(object_id claim, pid_t thread) {
  const std::lock_guard held{mutex_};
  if (const auto found = claims_.find(claim); found != claims_.end())
    found->second = thread;
}

void wait_list::remove_claim(object_id claim) {
  const std::lock_guard held{mutex_};
  claims_.erase(claim);
  has_claims_ = !claims_.empty();
}

bool wait_list::is_latest_report(std::uint64_t number) {
  const std::lock_guard held{mutex_};
  return reported_.number == number;
}

void wait_list::fail(object_id future, const error& why) {
  const std::lock_guard held{mutex_};
  for (auto* each : waits_)
    if (std::ranges::count(each->awaited_, future, &wire::awaited::future) > 0)
      each->failure_ = why;
}

/// Nothing can wait for a client outside a worker, unless it holds a lock.
bool wait_list::is_heeded() const {
  return has_claims_ || !!port_.on_behalf_of().parent;
}

/// A task may wait through a thread pool, an executor or an event loop, where Roost sees only the
/// thread that holds the futures. It is blocked all the same if no thread can wake by itself.
void wait_list::check_for_idleness() {
  std::vector<pid_t> waiting;
  std::vector<pid_t> event_loops;
  bool is_possible = !expects_answer_();
  bool all_reviewed = true;
  for (const auto* each : waits_) {
    (each->terms_.holds_thread ? waiting : event_loops).push_back(each->thread_);
    if (each->terms_.holds_thread) {
      is_possible = is_possible && each->is_complete_ && !each->terms_.has_time_limit;
      all_reviewed = all_reviewed && each->last_review_ > idle_since_review_;
    }
  }
  const auto sleeps = is_possible ? os::count_sleeps_if_idle(waiting, event_loops) : std::nullopt;
  const bool unchanged = std::exchange(idle_sleeps_, sleeps) == sleeps && sleeps;
  is_idle_ = unchanged && all_reviewed;
  if (!unchanged)
    idle_since_review_ = reviews_;
}

wire::waiting wait_list::summary() const {
  wire::waiting out{.number = reported_.number};
  const known_wait* shown = nullptr;
  const known_wait* main = nullptr; // The wait of the thread that runs the task, or the program.
  std::size_t threads = 0;
  for (const auto* each : waits_) {
    threads += each->terms_.holds_thread ? 1 : 0;
    if (!each->is_reported_)
      continue;
    out.lends_slot = out.lends_slot || each->terms_.lends_slot;
    if (each->terms_.lends_slot && shown == nullptr)
      shown = each;
    if (each->terms_.holds_thread && each->thread_ == work_thread_)
      shown = main = each;
  }
  out.is_excused = main != nullptr && main->terms_.is_excused;
  out.is_blocked =
      is_idle_ || (main != nullptr && main->is_complete_ && !main->terms_.has_time_limit &&
                   (!main->terms_.is_for_any || threads == 1));
  for (const auto* each : waits_)
    if (is_idle_ ? each->terms_.holds_thread : each == shown)
      out.awaited.insert(out.awaited.end(), each->awaited_.begin(), each->awaited_.end());
  for (const auto& [claim, thread] : claims_)
    if (is_idle_ || (out.is_blocked && thread == main->thread_))
      out.locks.push_back(claim);
  return out;
}

void wait_list::report() {
  auto latest = summary();
  if (latest == reported_)
    return;
  ++latest.number;
  reported_ = std::move(latest);
  port_.report(reported_);
}

known_wait::known_wait(wait_list& all, wait_terms terms, description describe)
    : all_{all}, terms_{terms}, describe_{std::move(describe)}, thread_{os::thread_id()} {
  if (terms_.holds_thread && !terms_.has_time_limit)
    all_.refuse_port_thread();
  const bool reports =
      terms_.is_urgent && terms_.lends_slot && all_.port_.on_behalf_of().holds_slot;
  const auto held = reports || !terms_.holds_thread ? refresh() : std::unique_lock{all_.mutex_};
  is_reported_ = reports;
  all_.waits_.push_back(this);
  all_.idle_sleeps_.reset();
  if (std::exchange(all_.is_idle_, false) || reports)
    all_.report();
}

known_wait::known_wait(wait_list& all, wait_terms terms, const wire::awaited& only)
    : known_wait{all, terms, [only](std::size_t) { return std::vector{only}; }} {}

known_wait::~known_wait() {
  const std::lock_guard held{all_.mutex_};
  std::erase(all_.waits_, this);
  all_.idle_sleeps_.reset();
  if (std::exchange(all_.is_idle_, false) || is_reported_)
    all_.report();
}

std::unique_lock<std::mutex> known_wait::refresh() {
  auto awaited = describe_(most_);
  std::unique_lock held{all_.mutex_};
  is_complete_ = awaited.size() < most_;
  if (!is_complete_)
    awaited.resize(1);
  awaited_ = std::move(awaited);
  return held;
}

void known_wait::review() {
  if (!all_.is_heeded())
    return;
  most_ = std::min(most_ * awaited_growth, awaited_max);
  const auto held = refresh();
  if (failure_)
    throw error{failure_};
  last_review_ = ++all_.reviews_;
  for (auto* each : all_.waits_)
    each->is_reported_ = each->is_reported_ || each == this || !each->terms_.holds_thread;
  // The usual wait, by the main thread for one thing, needs no look at the other threads.
  if (thread_ != all_.work_thread_ || terms_.is_for_any || all_.has_claims_)
    all_.check_for_idleness();
  all_.report();
}

bool known_wait::run(deadline until, const std::function<bool(time_point)>& sleep) {
  for (auto interval = first_review;; interval = wait_review_interval) {
    const auto end = std::chrono::steady_clock::now() + interval;
    if (until && *until <= end)
      return wait_interrupter::run(until, sleep);
    if (wait_interrupter::run(end, sleep))
      return true;
    review();
  }
}

wait_interrupter::wait_interrupter(std::function<void()> check)
    : check_{std::move(check)}, outer_{std::exchange(innermost_interrupter, this)} {}

wait_interrupter::~wait_interrupter() {
  innermost_interrupter = outer_;
}

bool wait_interrupter::run(deadline until, const std::function<bool(time_point)>& sleep) {
  const auto* its = innermost_interrupter;
  while (true) {
    const auto slice = its != nullptr ? interruption_interval : std::chrono::hours{1};
    const auto end =
        std::min(until.value_or(time_point::max()), std::chrono::steady_clock::now() + slice);
    if (sleep(end))
      return true;
    if (its != nullptr)
      its->check_();
    if (end == until)
      return false;
  }
}

} // namespace roost
