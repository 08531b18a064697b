#include "actors/nanny/core/holdups.hpp"

#include <fmt/format.h>

namespace roost::nanny {

namespace {

constexpr std::chrono::milliseconds holdup_patience{200};

std::string words_for(holdup what, const incarnation& worker) {
  switch (what) {
  case holdup::environment:
    return "it waits for its environment, which this host is fetching or building with uv";
  case holdup::start:
    return "it waits for its worker to start";
  case holdup::gpu:
    return "it waits for the last worker that used its GPU to end";
  case holdup::stopped:
    return fmt::format("its process {0} is stopped, by a signal or a debugger; `kill -CONT {0}` "
                       "lets it go on",
                       worker.stopped_process);
  case holdup::output:
    return "it waits for its client to take what it has printed";
  case holdup::store:
    return "it waits for the store to make room, or to fetch an object";
  case holdup::ending:
    return "its worker has been told to end, and has not yet";
  case holdup::none:
    break;
  }
  return {};
}

} // namespace

holdup holdups::find(const worker_slot& place) const {
  const auto& worker = place.worker;
  if (worker.is_ending())
    return holdup::ending;
  if (worker.state != worker_state::up)
    return worker.tickets == nullptr && must_be_built(place.kind.environment) ? holdup::environment
                                                                              : holdup::start;
  if (worker.stopped_process != 0)
    return holdup::stopped;
  if (!worker.may_be_read())
    return holdup::output;
  if (worker.posted.empty())
    return slots_.waits_for_gpus(place) ? holdup::gpu : holdup::none;
  return store_.keeps_waiting(worker.id) ? holdup::store : holdup::none;
}

void holdups::tell(const worker_slot& place, holdup what) {
  out_.emplace_back(to_scheduler{wire::holdup{place.lease.id, words_for(what, place.worker)}});
}

std::optional<time_point> holdups::settle(worker_slot& place, time_point now) {
  if (!place.leased)
    return std::nullopt;
  // A worker with a task is measured several times a second, which brings the core here.
  if (!place.worker.wait.awaited.empty() && now >= place.worker.wait_told_at + holdup_patience)
    place.refresh_wait(now);
  if (const auto found = find(place); std::exchange(place.held_up_by, found) != found) {
    place.held_up_since = now;
    if (std::exchange(place.is_holdup_told, false))
      tell(place, holdup::none);
  }
  if (place.held_up_by == holdup::none || place.is_holdup_told)
    return std::nullopt;
  if (now < place.held_up_since + holdup_patience)
    return place.held_up_since + holdup_patience;
  place.is_holdup_told = true;
  tell(place, place.held_up_by);
  return std::nullopt;
}

} // namespace roost::nanny
