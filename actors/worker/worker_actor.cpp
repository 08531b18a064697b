#include "actors/worker/worker_actor.hpp"

#include "actors/base/log.hpp"
#include "actors/os/files.hpp"
#include "actors/os/process_tree.hpp"
#include "actors/os/short_wait.hpp"
#include "actors/os/threads.hpp"

#include <algorithm>
#include <fcntl.h>
#include <system_error>
#include <unistd.h>

namespace roost {

worker_actor::worker_actor(os::descriptor channel, uplink& nanny)
    : channel_{std::move(channel)}, uplink_{nanny} {}

void worker_actor::run(client_session& session) {
  os::mark_broker_thread();
  session_ = &session;
  session.waits().served_by_this_thread();
  try {
    run_broker(*this, {.self = {.kind = peer_kind::worker, .id = session.id()}});
  } catch (const std::exception& failure) {
    log::error("worker", "{}", failure.what());
  }
  os::kill_descendants();
  ::_exit(1);
}

void worker_actor::start(hub& host) {
  host.adopt(std::move(channel_));
}

void worker_actor::opened(channel_id /*channel*/, const peer_info& peer) {
  nanny_info_ = peer;
}

void worker_actor::closed(channel_id /*channel*/, const error& reason) {
  throw error{reason};
}

void worker_actor::received(channel_id /*channel*/, wire::message&& message,
                            std::span<const std::byte> /*payload*/) {
  if (const auto* tunnelled = std::get_if<wire::tunnel>(&message)) {
    std::vector<wire::message> inner;
    if (!wire::scheduler_to_client.decode(tunnelled->batch, inner))
      throw error{scheduler_lost{{}, "the scheduler broke the protocol"}};
    for (auto& each : inner) {
      const bool is_of_an_actor = std::holds_alternative<wire::actor_news>(each);
      session_->receive(each);
      if (is_of_an_actor) {
        has_actor_news_ = true;
        nudge();
      }
    }
    has_session_news_ = true;
    return;
  }
  if (auto* side = std::get_if<wire::invoke>(&message); side != nullptr && side->is_side_call) {
    for (auto& each : side->calls)
      on_side_call(std::move(each));
    return;
  }
  if (const auto* notice = std::get_if<wire::stop_notice>(&message))
    return on_stop_notice(*notice);
  if (std::holds_alternative<wire::answer>(message) ||
      std::holds_alternative<wire::peer_gone>(message)) {
    session_->receive(message);
    has_session_news_ = true;
    return;
  }
  const std::lock_guard held{mutex_};
  has_news_ = true;
  if (auto* batch = std::get_if<wire::assign>(&message)) {
    queued_ += batch->tasks.size();
    batches_.push_back(std::move(*batch));
  } else if (std::holds_alternative<wire::exit>(message)) {
    batches_.emplace_back();
    is_told_to_exit_ = true;
  } else if (auto* more = std::get_if<wire::invoke>(&message)) {
    queued_ += more->calls.size();
    if (calls_.empty())
      calls_ = std::move(more->calls);
    else
      std::ranges::move(more->calls, std::back_inserter(calls_));
  } else if (auto* place = std::get_if<wire::placed>(&message)) {
    places_[place->request] = std::move(*place);
  }
}

std::optional<time_point> worker_actor::settle() {
  if (std::exchange(has_session_news_, false))
    session_->notify();
  if (std::exchange(has_news_, false))
    changed_.notify_all();
  return std::nullopt;
}

template <class Predicate>
std::unique_lock<std::mutex> worker_actor::sleep_until(Predicate holds) {
  std::unique_lock held{mutex_};
  ++sleepers_;
  changed_.wait(held, holds);
  --sleepers_;
  return held;
}

bool worker_actor::await_work(std::chrono::nanoseconds patience) {
  std::unique_lock held{mutex_};
  ++sleepers_;
  const bool has_work = changed_.wait_for(held, patience, [&] { return !batches_.empty(); });
  --sleepers_;
  return has_work;
}

wire::assign worker_actor::next_tasks() {
  os::yield_briefly([&] { return queued_ > 0; });
  const auto held = sleep_until([&] { return !batches_.empty(); });
  auto batch = std::move(batches_.front());
  batches_.pop_front();
  queued_ -= batch.tasks.size();
  return batch;
}

std::vector<wire::invocation> worker_actor::next_calls(time_point until) {
  os::yield_briefly([&] { return queued_ > 0; });
  std::unique_lock held{mutex_};
  ++sleepers_;
  wait_until_true(changed_, held, until == time_point::max() ? deadline{} : until,
                  [&] { return !calls_.empty() || is_nudged_ || is_told_to_exit_; });
  --sleepers_;
  is_nudged_ = false;
  queued_ -= calls_.size();
  return std::exchange(calls_, {});
}

void worker_actor::nudge() {
  const std::lock_guard held{mutex_};
  is_nudged_ = true;
  changed_.notify_all();
}

bool worker_actor::await(const std::function<bool()>& holds, deadline until) {
  std::unique_lock held{mutex_};
  return wait_until_true(changed_, held, until, holds);
}

void worker_actor::let_calls_overlap() {
  const std::lock_guard held{mutex_};
  submitter_.overlaps_calls = true;
}

void worker_actor::work_on(task_id task) {
  const std::lock_guard held{mutex_};
  submitter_.parent = task;
}

void worker_actor::work_for(const wire::lease& lease) {
  const std::lock_guard held{mutex_};
  submitter_.tenant = lease.tenant;
  submitter_.actor = lease.actor;
  submitter_.holds_slot = lease.cpus > 0;
  environment_ = lease.environment;
}

submitter worker_actor::on_behalf_of() const {
  const std::lock_guard held{mutex_};
  return submitter_;
}

wire::environment worker_actor::environment() {
  const std::lock_guard held{mutex_};
  return environment_;
}

void worker_actor::wake() {
  const std::lock_guard held{order_mutex_};
  for (const auto& message : session_->take_messages()) {
    if (is_one_of<wire::invoke, wire::preload, wire::stale_import>(message)) {
      uplink_.commit(message);
      continue;
    }
    uplink_.commit(wire::tunnel{.client = session_->id(),
                                .batch = wire::client_to_scheduler.encoded(message)});
  }
  uplink_.ring();
}

void worker_actor::report(const wire::waiting& waits) {
  const std::lock_guard held{order_mutex_};
  uplink_.send(waits);
}

wire::placed worker_actor::await_place(std::uint64_t request) {
  const auto held = sleep_until([&] { return places_.contains(request); });
  return std::move(places_.extract(request).mapped());
}

std::uint64_t worker_actor::write_to_store(std::span<const std::span<const std::byte>> pieces) {
  const auto request = ++last_request_;
  uplink_.send(wire::reserve{request, total_size(pieces)});
  const auto room = await_place(request);
  if (room.error)
    throw error{room.error};
  error failure;
  try {
    write_object(os::open_file(room.location.path, O_WRONLY).get(), room.location.offset, pieces);
    return request;
  } catch (const std::system_error& cause) {
    failure = storage_failed{{}, cause.what()};
  } catch (const error& cause) {
    failure = cause;
  }
  uplink_.send(wire::keep{.request = request});
  throw error{failure};
}

peer_id worker_actor::store(object_id id, std::span<const std::span<const std::byte>> pieces) {
  uplink_.commit(wire::keep{write_to_store(pieces), id});
  return nanny_info_.id;
}

std::variant<loaded_object, load_failure> worker_actor::load(const wire::source& source) {
  const auto request = ++last_request_;
  uplink_.send(wire::pin{request, source});
  const auto place = await_place(request);
  if (place.error)
    return load_failure{place.error};
  loaded_object object{.pin = std::shared_ptr<void>{nullptr, [this, request](void*) {
                                                      uplink_.send(wire::unpin{request});
                                                    }}};
  object.view = map_object(place.location);
  return object;
}

} // namespace roost
