#pragma once

#include "actors/channel/hub.hpp"

#include <functional>
#include <map>
#include <random>
#include <stdexcept>

namespace roost::simulation {

using std::chrono::nanoseconds;

inline void require(bool holds, const std::string& otherwise) {
  if (!holds)
    throw std::logic_error{otherwise};
}

/// Virtual time and the one source of chance, so that a seed replays exactly.
class timeline {
public:
  explicit timeline(std::uint64_t seed) : random_{seed} {}

  [[nodiscard]] time_point now() const { return now_; }
  void at(time_point when, std::function<void()> event) {
    events_.emplace(std::max(when, now_), std::move(event));
  }
  void after(nanoseconds delay, std::function<void()> event) { at(now_ + delay, std::move(event)); }

  /// False when nothing is left to happen.
  bool step() {
    if (events_.empty())
      return false;
    const auto next = events_.extract(events_.begin());
    now_ = next.key();
    next.mapped()();
    return true;
  }

  void run_for(nanoseconds span) {
    const auto end = now_ + span;
    while (!events_.empty() && events_.begin()->first <= end)
      step();
    now_ = end;
  }

  /// Plans `count` faults, each at some time in the next `span`.
  void strike(std::uint64_t count, nanoseconds span, const std::function<void()>& fault) {
    for (; count > 0; --count)
      after(up_to(span), fault);
  }

  /// Differs between two runs unless they have drawn equally often from one seed.
  std::uint64_t fingerprint() { return random_(); }

  std::uint64_t below(std::uint64_t bound) { return random_() % bound; }
  bool one_in(std::uint64_t n) { return below(n) == 0; }
  nanoseconds up_to(nanoseconds most) { return nanoseconds{1 + below(most.count())}; }

private:
  std::mt19937_64 random_;
  time_point now_{std::chrono::hours{1}};
  std::multimap<time_point, std::function<void()>> events_;
};

/// One life of a process or a connection. What was planned under it does not happen after its end.
class lifespan {
public:
  [[nodiscard]] std::function<void()> guard(std::function<void()> event) const {
    return [alive = std::weak_ptr{alive_}, event = std::move(event)] {
      if (!alive.expired())
        event();
    };
  }

private:
  std::shared_ptr<int> alive_ = std::make_shared<int>();
};

/// One direction of a channel, or a disk's queue: late, but in order.
class ordered_link {
public:
  explicit ordered_link(timeline& time) : time_{time} {}

  void send(std::function<void()> delivery) {
    using namespace std::chrono_literals;
    last_ = std::max(last_, time_.now() + time_.up_to(time_.one_in(50) ? 30ms : 200us));
    time_.at(last_, std::move(delivery));
  }

  /// A partition or a pause: what is sent from now on takes at least so long.
  void stall(nanoseconds span) { last_ = std::max(last_, time_.now() + span); }

private:
  timeline& time_;
  time_point last_{};
};

/// Calls a state machine's `settle` at the time that it asked for.
class alarm {
public:
  alarm(timeline& time, std::function<void()> ring) : time_{time}, ring_{std::move(ring)} {}

  void set(std::optional<time_point> when) {
    if (!when || (set_for_ && *set_for_ <= *when))
      return;
    set_for_ = when;
    time_.at(*when, [this, when] {
      if (set_for_ == when) {
        set_for_.reset();
        ring_();
      }
    });
  }

private:
  timeline& time_;
  std::function<void()> ring_;
  std::optional<time_point> set_for_;
};

} // namespace roost::simulation
