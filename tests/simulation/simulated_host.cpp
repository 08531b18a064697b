#include "tests/simulation/simulated_host.hpp"

#include "actors/base/overloaded.hpp"

#include <csignal>

namespace roost::simulation {

using namespace std::chrono_literals;
using namespace nanny;

simulated_host::simulated_host(peer_id id, wire::offer offer, surroundings around)
    : process{around.time, {peer_kind::nanny, id}, around.listeners},
      core_{{.slots = simulated_workers::slots,
             .host_memory = host_memory,
             .default_budget = default_budget}},
      workers{around.time, process, core_, around.work}, id_{id}, offer_{std::move(offer)},
      around_{std::move(around)} {
  offer_.host = "here";
  offer_.slots = simulated_workers::slots;
  offer_.memory = host_memory;
  // The scheduler relays for one that does not listen.
  if (around_.time.one_in(2))
    offer_.addresses = {offer_.name + ":1"};
  process.run(resumer_);
}

void simulated_host::start(hub& host) {
  hub_ = &host;
  scheduler_ = host.dial({});
  store_ = std::make_unique<object_store>(host, static_cast<store_listener&>(*this),
                                          store_options{.self = id_, .key = "key"});
  store_->relay_through(scheduler_);
  host.send(scheduler_, offer_);
  core_.warm_up(host.now());
}

void simulated_host::describe(wire::resume& state) {
  carry_out();
  core_.describe(state);
  state.offer = offer_;
  state.objects = store_->held();
  state.draining = draining_;
  objects_reported_ = 0;
}

void simulated_host::opened(channel_id channel, const peer_info& peer) {
  store_->opened(channel, peer);
}

void simulated_host::received(channel_id channel, wire::message&& message,
                              std::span<const std::byte> payload) {
  welcomed_ = welcomed_ || std::holds_alternative<wire::welcome>(message);
  if (const auto* gone = std::get_if<wire::peer_gone>(&message))
    core_.peer_gone(*gone);
  if (std::holds_alternative<wire::drain>(message))
    drain();
  else if (!store_->received(channel, message, payload))
    core_.from_scheduler(std::move(message), hub_->now());
}

void simulated_host::closed(channel_id channel, const error& reason) {
  store_->closed(channel);
  if (channel != scheduler_)
    return;
  process.die();
  around_.given_up(reason);
}

void simulated_host::invoke(const wire::invoke& calls) {
  calls_.send(
      [this, calls] { process.act([this, calls] { core_.invoke({}, wire::invoke{calls}); }); });
}

void simulated_host::drain() {
  if (std::exchange(draining_, true))
    return;
  hub_->send(scheduler_, wire::drain{});
  // Twice, as work that was already on its way may arrive after the first time.
  for (const auto grace : {around_.time.up_to(50ms), nanoseconds{2s}})
    process.later(grace, [this] { core_.evict_all(hub_->now()); });
}

std::optional<time_point> simulated_host::settle() {
  // Not always, since a real worker may write just after the nanny has looked.
  if (!around_.time.one_in(4))
    workers.read_rings();
  std::optional<time_point> next;
  do {
    carry_out();
    store_->settle();
    next = core_.settle(hub_->now());
  } while (!core_.out.empty());
  core_.validate();
  if (const auto count = store_->usage().objects; std::exchange(objects_reported_, count) != count)
    hub_->send(scheduler_, wire::load{.objects = count});
  return next;
}

void simulated_host::carry_out() {
  const overloaded act{
      [&](to_scheduler& e) { hub_->send(scheduler_, std::move(e.message)); },
      [&](to_worker& e) { workers.hear(e.worker, e.message); },
      [&](to_caller& e) {
        answers_.send([this, answer = std::move(e.answer)] { around_.to_caller(answer); });
      },
      [&](to_callee&) { require(false, "a call from a worker, though none makes any"); },
      [&](spawn_worker& e) { workers.spawn(e.worker); },
      [&](kill_worker& e) {
        process.later(around_.time.up_to(100us),
                      [=, this] { workers.end_worker(e.worker, SIGKILL); });
      },
      [&](measure_worker& e) { workers.measure(e.worker); },
      [&](reserve_room& e) { store_->reserve(e.ticket, e.size); },
      [&](commit_room& e) { store_->commit(e.ticket, e.id); },
      [&](abandon_room& e) { store_->abandon(e.ticket); },
      [&](pin_objects& e) { store_->pin(e.ticket, std::move(e.sources)); },
      [&](unpin_objects& e) { store_->unpin(e.ticket); },
      [&](free_object& e) { store_->free(e.id); },
  };
  while (!core_.out.empty())
    for (auto& each : std::exchange(core_.out, {}))
      std::visit(act, each);
}

void simulated_host::reserved(ticket request, result<wire::location> place) {
  core_.reserved(request, place);
}

void simulated_host::pinned(ticket request, std::vector<wire::location> places) {
  core_.pinned(request, places);
}

void simulated_host::pin_failed(ticket request, const pin_failure& why) {
  core_.pin_failed(request, why, hub_->now());
}

void simulated_host::fetched(object_id id) {
  core_.out.emplace_back(to_scheduler{wire::stored{id}});
}

bool simulated_host::holds_nothing() const {
  const auto stored = store_->usage();
  return core_.idle() && stored.objects + stored.resident_bytes == 0 &&
         workers.size() <= simulated_workers::slots;
}

} // namespace roost::simulation
