#pragma once

#include "actors/scheduler/waits/wait_graph.hpp"

namespace roost::scheduler {

/// Says in words why work is not done, by following its waits to their end.
class explainer {
public:
  explainer(const graph& tasks, const placement& hosts, const wait_graph& waits)
      : graph_{tasks}, hosts_{hosts}, waits_{waits} {}

  [[nodiscard]] wire::explained explain(const task& x, time_point now) const;
  /// One member of a circle, and what it waits for. Empty for a lock or the result of a call, which
  /// the line of its waiter names.
  [[nodiscard]] std::string describe_member(object_id member, time_point now) const;

private:
  /// One link of a chain: `text` ends by naming `next`, if there is one.
  struct step {
    std::string text{};
    object_id next{};
  };

  [[nodiscard]] std::string chain_from(object_id first, time_point now) const;
  [[nodiscard]] step step_of(object_id id, time_point now) const;
  [[nodiscard]] step step_of_assigned(const task& x, time_point now) const;
  /// The next ones' texts follow "waits for".
  [[nodiscard]] step aim_of(const wire::waiting& report, time_point now) const;
  [[nodiscard]] step aim_of(const wire::awaited& what, time_point now) const;
  [[nodiscard]] step aim_of(const std::vector<locks::blocker>& ahead, time_point now) const;
  [[nodiscard]] step aim_of(object_id object, time_point now) const;
  [[nodiscard]] std::string title(object_id id) const;

  const graph& graph_;
  const placement& hosts_;
  const wait_graph& waits_;
};

} // namespace roost::scheduler
