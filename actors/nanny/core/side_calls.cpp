#include "actors/nanny/core/side_calls.hpp"

namespace roost::nanny {

void side_calls::add(effects& out, worker_id worker, reply_path back, wire::invoke&& calls) {
  back.through_scheduler = true; // Behind what the call prints.
  for (const auto& each : calls.calls)
    calls_[each.id] = {back, calls.actor, calls.incarnation};
  out.emplace_back(to_worker{worker, std::move(calls)});
}

void side_calls::answered(effects& out, wire::answer&& answer) {
  const auto found = calls_.extract(answer.id);
  if (!found)
    return;
  answer.actor = found.mapped().actor;
  answer.incarnation = found.mapped().task;
  out.emplace_back(to_caller{found.mapped().back, std::move(answer)});
}

void side_calls::close(effects& out, const error& cause) {
  const bool was_stopped = cause.is<cancelled>();
  while (!calls_.empty())
    answered(out, {.id = calls_.begin()->first,
                   .outcome = {.error = cause},
                   .unstarted = was_stopped,
                   .interrupted = !was_stopped});
}

} // namespace roost::nanny
