#include "actors/supervisor/supervisor.hpp"

#include <gtest/gtest.h>

#include <array>
#include <map>
#include <random>
#include <string>
#include <utility>

namespace roost {
namespace {

using namespace std::chrono_literals;
using enum restart_strategy;
using enum restart_type;
using enum exit_kind;

constexpr std::array strategies{one_for_one, one_for_all, rest_for_one};
constexpr std::array types{permanent, transient, temporary};
constexpr std::array kinds{normal, abnormal, excused};

struct spelling {
  std::string operator()(start_child e) const { return "start" + std::to_string(e.child); }
  std::string operator()(stop_child e) const { return "stop" + std::to_string(e.child); }
  std::string operator()(child_removed e) const { return "removed" + std::to_string(e.child); }
  std::string operator()(escalate e) const { return "escalate" + std::to_string(e.child); }
  std::string operator()(supervisor_stopped /*unused*/) const { return "stopped"; }
};

/// A supervisor of running children 1, 2, …, whose effects read as text.
struct tree {
  tree(restart_policy policy, const std::vector<restart_type>& children) : core{policy} {
    child_id id = 0;
    for (const auto type : children)
      obey(core.add(++id, type, now));
  }

  [[nodiscard]] std::string spell(const supervisor_effects& effects) const {
    core.validate();
    std::string text;
    for (const auto& effect : effects)
      text += (text.empty() ? "" : " ") + std::visit(spelling{}, effect);
    return text;
  }

  /// Answers each request at once. A bar separates one event's effects from the next one's.
  std::string obey(const supervisor_effects& effects) {
    std::string text = spell(effects);
    for (const auto& effect : effects) {
      std::string next;
      if (const auto* start = std::get_if<start_child>(&effect))
        next = obey(core.started(start->child, now));
      if (const auto* stop = std::get_if<stop_child>(&effect))
        next = obey(core.exited(stop->child, abnormal, now));
      text += next.empty() ? "" : " | " + next;
    }
    return text;
  }

  std::string exited(child_id id, exit_kind kind = abnormal) {
    return spell(core.exited(id, kind, now));
  }
  std::string started(child_id id) { return spell(core.started(id, now)); }
  std::string crash(child_id id, exit_kind kind = abnormal) {
    return obey(core.exited(id, kind, now));
  }

  supervisor core;
  time_point now{};
};

const std::vector three{permanent, permanent, permanent};

TEST(Supervisor, RestartsWhatOtpWouldForEveryStrategyTypeAndExit) {
  const std::map<restart_strategy, std::string> restart_of{
      {one_for_one, "start2"},
      {one_for_all, "stop4 | stop3 | stop1 | start1 | start2 | start3 | start4"},
      {rest_for_one, "stop4 | stop3 | start2 | start3 | start4"}};
  for (const auto strategy : strategies)
    for (const auto type : types)
      for (const auto kind : kinds) {
        tree t{{.strategy = strategy}, {permanent, type, transient, permanent}};
        const bool restarts = type == permanent || (type == transient && kind != normal);
        EXPECT_EQ(t.crash(2, kind), restarts ? restart_of.at(strategy) : "removed2");
        EXPECT_EQ(t.core.restarts(2), restarts ? 1U : 0U);
        EXPECT_EQ(t.core.restarts(1), restarts && strategy == one_for_all ? 1U : 0U);
      }
}

TEST(Supervisor, StartsInParallelOnlyUnderOneForOne) {
  for (const auto strategy : strategies) {
    tree t{{.strategy = strategy}, {}};
    EXPECT_EQ(t.spell(t.core.add(1, permanent, t.now)), "start1");
    EXPECT_EQ(t.spell(t.core.add(2, permanent, t.now)), strategy == one_for_one ? "start2" : "");
    EXPECT_EQ(t.started(1), strategy == one_for_one ? "" : "start2");
  }
}

TEST(Supervisor, DropsATemporarySiblingThatStopsWithItsGroup) {
  tree t{{.strategy = one_for_all}, {permanent, temporary, permanent}};
  EXPECT_EQ(t.crash(3), "stop2 | removed2 stop1 | start1 | start3");
}

TEST(Supervisor, DoesNotCountASiblingThatDiesWhileAwaitingItsStop) {
  tree t{{.strategy = one_for_all, .restarts_max = 1}, three};
  EXPECT_EQ(t.exited(1), "stop3");
  EXPECT_EQ(t.exited(2), "");
  EXPECT_EQ(t.crash(3), "start1 | start2 | start3");
}

TEST(Supervisor, WidensARestartWhenAnEarlierChildDies) {
  tree t{{.strategy = rest_for_one}, three};
  EXPECT_EQ(t.exited(3), "start3");
  EXPECT_EQ(t.exited(1), "stop3");
  EXPECT_EQ(t.started(3), "");
  EXPECT_EQ(t.crash(3), "stop2 | start1 | start2 | start3");
}

TEST(Supervisor, CountsAFailedStartAndEscalatesAfterStoppingTheRest) {
  tree t{{.strategy = one_for_all, .restarts_max = 2}, {permanent, permanent}};
  EXPECT_EQ(t.exited(2), "stop1");
  for (int round = 0; round < 2; ++round) {
    EXPECT_EQ(t.exited(1), "start1");
    EXPECT_EQ(t.started(1), "start2");
    EXPECT_EQ(t.exited(2), round == 0 ? "stop1" : "removed2 stop1");
  }
  EXPECT_EQ(t.exited(1), "removed1 escalate2");
  EXPECT_EQ(t.spell(t.core.add(7, permanent, t.now)), "removed7");
  EXPECT_EQ(t.spell(t.core.stop(t.now)), "");
}

TEST(Supervisor, ForgetsRestartsOlderThanThePeriod) {
  tree t{{.restarts_max = 1, .period = 5s}, three};
  EXPECT_EQ(t.crash(1), "start1");
  t.now += 5s + 1ns;
  EXPECT_EQ(t.crash(3), "start3");
  t.now += 5s;
  EXPECT_EQ(t.crash(2), "removed2 stop3 | removed3 stop1 | removed1 escalate2");
}

TEST(Supervisor, DoublesTheBackOffUpToItsMaximumAndExcusesATasksFault) {
  tree t{{.restarts_max = 4, .period = 1h, .backoff_first = 1s, .backoff_max = 5s}, three};
  for (const auto delay : {1s, 2s, 4s, 5s}) {
    EXPECT_EQ(t.crash(1), "");
    EXPECT_EQ(t.crash(2, excused), "start2");
    EXPECT_EQ(t.core.deadline(), t.now + delay);
    EXPECT_EQ(t.spell(t.core.tick(t.now + delay - 1ns)), "");
    t.now += delay;
    EXPECT_EQ(t.obey(t.core.tick(t.now)), "start1");
    EXPECT_EQ(t.core.deadline(), std::nullopt);
  }
  t.now += 2h;
  EXPECT_EQ(t.crash(1), "");
  EXPECT_EQ(t.core.deadline(), t.now + 1s);
}

TEST(Supervisor, RemovesOneChildAndStopsTheRestInReverse) {
  tree t{{.strategy = one_for_all}, three};
  EXPECT_EQ(t.obey(t.core.remove(2, t.now)), "stop2 | removed2");
  EXPECT_EQ(t.exited(2), "");
  EXPECT_EQ(t.obey(t.core.stop(t.now)), "stop3 | removed3 stop1 | removed1 stopped");
}

TEST(Supervisor, RefusesADuplicateIdAndANegativeDuration) {
  tree t{{}, three};
  EXPECT_THROW((void)t.core.add(1, permanent, t.now), std::invalid_argument);
  EXPECT_THROW(supervisor({.period = -1s}), std::invalid_argument);
}

/// Plays the children, and checks every effect against what they are doing.
class random_walk {
public:
  explicit random_walk(unsigned seed)
      : random_{seed}, core_{{.strategy = strategies.at(seed % 3),
                              .restarts_max = seed % 11,
                              .period = 20ms,
                              .backoff_first = seed % 2 * 1ms}} {}

  void step() {
    now_ += pick(3) * 1ms;
    const child_id id = next_id_ - pick(6);
    const auto action = pick(200);
    if (action < 20) {
      children_[++next_id_] = down;
      apply(core_.add(next_id_, types.at(pick(3)), now_));
    } else if (action < 110) {
      report_started(id);
    } else if (action < 160) {
      report_exited(id);
    } else if (action < 168) {
      apply(core_.remove(id, now_));
    } else {
      apply(action == 199 ? core_.stop(now_) : core_.tick(now_));
    }
  }

  /// Without further faults, every child that remains must come up.
  void settle() {
    for (int round = 0; round < 200; ++round) {
      for (const auto& [id, doing] : std::map{children_})
        doing == stopping ? report_exited(id) : report_started(id);
      now_ = core_.deadline().value_or(now_);
      apply(core_.tick(now_));
    }
    for (const auto& [id, doing] : children_)
      EXPECT_EQ(doing, up) << "child " << id;
    apply(core_.stop(now_));
    for (auto left = children_.size(); left > 0 && !children_.empty(); --left) {
      EXPECT_EQ(children_.rbegin()->second, stopping);
      report_exited(children_.rbegin()->first);
    }
    EXPECT_EQ(endings_, 1);
  }

private:
  enum activity { down, starting, up, stopping };

  unsigned pick(unsigned count) { return static_cast<unsigned>(random_() % count); }

  void report_started(child_id id) {
    if (children_.contains(id) && children_[id] == starting)
      children_[id] = up;
    apply(core_.started(id, now_));
  }

  void report_exited(child_id id) {
    if (children_.contains(id))
      children_[id] = down;
    apply(core_.exited(id, kinds.at(pick(3)), now_));
  }

  void apply(const supervisor_effects& effects) {
    core_.validate();
    for (const auto& effect : effects) {
      if (const auto* start = std::get_if<start_child>(&effect)) {
        EXPECT_EQ(std::exchange(children_.at(start->child), starting), down);
        EXPECT_EQ(endings_, 0);
      } else if (const auto* stop = std::get_if<stop_child>(&effect)) {
        const auto was = std::exchange(children_.at(stop->child), stopping);
        EXPECT_TRUE(was == starting || was == up);
      } else if (const auto* removed = std::get_if<child_removed>(&effect)) {
        EXPECT_EQ(children_.at(removed->child), down);
        children_.erase(removed->child);
      } else {
        EXPECT_TRUE(children_.empty());
        ++endings_;
      }
    }
  }

  std::mt19937 random_;
  supervisor core_;
  time_point now_{};
  std::map<child_id, activity> children_;
  child_id next_id_ = 10;
  int endings_ = 0;
};

TEST(Supervisor, KeepsItsInvariantsAndSettlesOnARandomWalk) {
  for (unsigned seed = 0; seed < 300 && !HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    random_walk walk{seed};
    for (int step = 0; step < 200; ++step)
      walk.step();
    walk.settle();
  }
}

} // namespace
} // namespace roost
