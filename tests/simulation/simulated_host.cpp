#include "tests/simulation/simulated_host.hpp"

namespace roost::simulation {

using namespace std::chrono_literals;

simulated_host::simulated_host(peer_id id, wire::offer offer, surroundings around)
    : process{around.time, {peer_kind::nanny, id}, around.listeners}, around_{std::move(around)},
      settings_{settings_for(std::move(offer))},
      nanny_{nanny::make_nanny(
          settings_, {.self = id,
                      .previous = settings_.offer.previous,
                      .make_workers = [this](hub&, nanny::core& decisions, object_store&) {
                        return make_workers(decisions);
                      }})} {
  caller_ = process.add_outlet([this](wire::message&& answer) {
    answers_.send([this, answer = std::move(answer)] { around_.to_caller(answer); });
  });
  process.settled = [this] { nanny_->state().validate(); };
  process.heard = [this](const wire::message& message) {
    welcomed_ = welcomed_ || std::holds_alternative<wire::welcome>(message);
    draining_ = draining_ || std::holds_alternative<wire::drain>(message);
  };
  process.ended = [this] {
    if (process.has_quit())
      around_.given_up(nanny_->ending());
  };
  process.run(resumer_);
}

nanny_settings simulated_host::settings_for(wire::offer offered) {
  offered.host = "here";
  offered.slots = simulated_workers::slots;
  offered.memory = host_memory;
  nanny_settings made{.offer = std::move(offered),
                      .default_budget = default_budget,
                      .connect = [](hub& host) { return host.dial({}); },
                      .key = [] { return "key"; },
                      .drain_grace = around_.time.up_to(50ms)};
  // The scheduler relays for one that does not listen.
  if (around_.time.one_in(2))
    made.listen = [name = made.offer.name](hub&, channel_id) { return std::vector{name + ":1"}; };
  return made;
}

std::shared_ptr<simulated_workers> simulated_host::make_workers(nanny::core& decisions) {
  workers_ = std::make_shared<simulated_workers>(around_.time, process, decisions, around_.work);
  workers_->is_cut_off = is_cut_off_;
  return workers_;
}

void simulated_host::invoke(const wire::invoke& calls) {
  calls_.send([this, calls] {
    process.act([this, calls] { nanny_->received(caller_, wire::message{calls}, {}); });
  });
}

void simulated_host::drain() {
  draining_ = true;
  nanny_->drain("the simulation says so");
}

void simulated_host::cut_off(nanoseconds span) {
  is_cut_off_ = true;
  if (workers_)
    workers_->is_cut_off = true;
  process.cut_off(span);
}

void simulated_host::kill_some_worker() {
  if (workers_)
    workers_->kill_some_worker();
}

bool simulated_host::holds(object_id id) const {
  return process.alive() && nanny_->objects() != nullptr && nanny_->objects()->holds(id);
}

bool simulated_host::holds_nothing() const {
  if (!workers_)
    return true;
  const auto stored = nanny_->objects()->usage();
  return nanny_->state().idle() && stored.objects + stored.resident_bytes == 0 &&
         workers_->size() <= simulated_workers::slots;
}

} // namespace roost::simulation
