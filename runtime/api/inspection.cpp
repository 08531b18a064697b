// A client's questions about the cluster, and its orders to it.

#include "runtime/hosting/connection.hpp"
#include "runtime/tasks/waiting.hpp"

namespace roost {

namespace {

std::vector<helper_status> plain(const std::vector<wire::helper_status>& helpers) {
  std::vector<helper_status> out;
  out.reserve(helpers.size());
  for (const auto& x : helpers)
    out.push_back({x.name, x.jobs, x.busy_seconds, x.restarts});
  return out;
}

host_status plain(const wire::host_status& x) {
  host_status out{.name = x.offer.name,
                  .host = x.offer.host,
                  .addresses = x.offer.addresses,
                  .draining = x.draining,
                  .slots = x.offer.slots,
                  .busy_slots = x.busy_slots,
                  .gpus = static_cast<std::uint32_t>(x.offer.gpus.size()),
                  .workers = x.load.workers,
                  .worker_deaths = x.load.worker_deaths,
                  .memory_bytes = x.offer.memory,
                  .reserved_bytes = x.reserved_memory,
                  .used_bytes = x.load.memory_used,
                  .objects = x.load.objects,
                  .resident_bytes = x.load.resident_bytes,
                  .spilled_bytes = x.load.spilled_bytes,
                  .received_bytes = x.load.received_bytes,
                  .helpers = plain(x.load.helpers)};
  for (const auto& [name, amount] : x.offer.resources)
    out.resources[name] = amount;
  return out;
}

} // namespace

void client::broadcast(const any_future& object) const {
  session_->announce({object.id()});
  session_->send(wire::broadcast{object.id()});
}

std::vector<std::string> client::who_has(const any_future& object) const {
  object.wait();
  session_->announce({object.id()});
  const waiting_scope scope{session_->port(), object.id(), {}};
  return session_->ask<wire::located>(wire::locate{.id = object.id(), .on_nanny = true}, {})
      .holders;
}

task_status client::explain(task_id task) const {
  auto told = session_->ask<wire::explained>(wire::explain{.id = task}, {});
  if (!told.known)
    return {.id = task,
            .state = "unknown",
            .reason = "the scheduler has no such task; one that has finished is forgotten with its "
                      "last future"};
  return {task, std::move(told.function), std::move(told.state), std::move(told.reason),
          std::move(told.history)};
}

cluster_status client::status() const {
  auto told = session_->ask<wire::status>(wire::ask_status{}, {});
  cluster_status out{.waiting = told.waiting,
                     .queued = told.queued,
                     .running = told.running,
                     .finished = told.finished,
                     .failed = told.failed,
                     .recent_errors = std::move(told.errors),
                     .helpers = plain(told.helpers)};
  for (const auto& each : told.hosts)
    out.hosts.push_back(plain(each));
  for (const auto& each : told.oldest)
    out.oldest.push_back({each.id, each.function, each.state, each.reason});
  for (const auto& x : told.actors)
    out.actors.push_back(
        {x.id, x.depth, x.name, x.type, x.is_supervisor, x.state, x.worker, x.restarts, x.deaths});
  for (const auto& x : told.pools) {
    out.pools.push_back({x.name, x.kind, x.minimum, x.maximum, x.paused, x.problem});
    for (const auto& job : x.jobs)
      out.pools.back().jobs.push_back(
          {job.id, job.state, job.reason, job.estimate, job.log_tail, job.nanny});
  }
  return out;
}

void client::shutdown() const {
  session_->send(wire::shutdown{});
  const auto ending = connection_->await_end({});
  close();
  if (!ending.is<cancelled>())
    throw error{ending};
}

} // namespace roost
