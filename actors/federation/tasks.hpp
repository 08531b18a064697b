#pragma once

#include "messages/wire/federation.hpp"

#include <tuple>

namespace roost::fl {

/// Whether its answer is a file.
inline bool has_update(const wire::fl_task& task) {
  return !task.evaluate && task.step == wire::fl_step::work;
}

/// Orders the tasks of one run.
inline auto position_of(const wire::fl_task& task) {
  using enum wire::fl_step;
  const int rank = task.step == keys ? 0 : task.step == shares ? 1 : task.step == work ? 2 : 3;
  return std::tuple{task.round, task.evaluate, task.attempt, rank};
}

inline const char* name_of(const wire::fl_task& task) {
  using enum wire::fl_step;
  if (task.is_message)
    return "message";
  if (task.step == work)
    return task.evaluate ? "evaluate" : "train";
  return task.step == keys ? "keys" : task.step == shares ? "shares" : "unmask";
}

} // namespace roost::fl
