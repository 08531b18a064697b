#include "actors/nanny/nanny_actor.hpp"

#include "actors/channel/log.hpp"
#include "actors/channel/overloaded.hpp"
#include "actors/client/client_session.hpp"
#include "actors/nanny/crew.hpp"
#include "actors/os/process_tree.hpp"

#include <csignal>

namespace roost {

namespace {

using namespace tending;

class nanny_actor : public role, private store_listener {
public:
  nanny_actor(const nanny_settings& settings, peer_id self, int signals)
      : settings_{settings}, self_{self}, signals_{signals},
        core_{{.slots = settings.offer.slots,
               .host_memory = settings.offer.memory,
               .default_budget = settings.default_budget}} {}

  [[nodiscard]] const error& ending() const { return ending_; }

private:
  void start(hub& host) override {
    hub_ = &host;
    crew_.emplace(host, core_, !settings_.offer.gpus.empty());
    store_.emplace(host, static_cast<store_listener&>(*this),
                   store_options{.self = self_,
                                 .site = settings_.site,
                                 .memory_limit = settings_.store_memory,
                                 .directory = settings_.directory});
    scheduler_ = settings_.connect(host);
    store_->relay_through(scheduler_);
    host.send(scheduler_, settings_.offer);
    host.watch(signals_, [this] {
      if (const auto signal = os::read_signal(signals_))
        end(cancelled{{}, "it got " + os::describe({.signal = signal})});
    });
    core_.warm_up(host.now());
  }

  void opened(channel_id channel, const peer_info& peer) override {
    store_->opened(channel, peer);
    crew_->opened(channel);
  }

  void received(channel_id channel, wire::message&& message,
                std::span<const std::byte> payload) override {
    if (!store_->received(channel, message, payload) && channel == scheduler_ && !ending_)
      core_.from_scheduler(std::move(message), hub_->now());
  }

  void closed(channel_id channel, const error& reason) override {
    store_->closed(channel);
    crew_->closed(channel);
    if (channel == scheduler_)
      end(reason);
  }

  std::optional<time_point> settle() override {
    const auto next_sweep = crew_->poll();
    std::optional<time_point> next;
    do {
      carry_out();
      store_->settle();
      next = core_.settle(hub_->now());
    } while (!core_.out.empty());
    crew_->pace_output();
    if (ending_ && crew_->empty())
      hub_->quit();
    return earliest(next, next_sweep);
  }

  void end(const error& why) {
    if (ending_)
      return;
    ending_ = why;
    const auto* signalled = why.get_if<cancelled>();
    hub_->close(scheduler_, signalled ? host_lost{{}, signalled->reason} : why);
    core_.shut_down(hub_->now());
  }

  void carry_out() {
    const overloaded act{
        [&](to_scheduler& e) {
          log_report(e.message);
          hub_->send(scheduler_, std::move(e.message));
        },
        [&](to_worker& e) { crew_->send(e.worker, std::move(e.message)); },
        [&](spawn_worker& e) { crew_->spawn(e, {os::own_executable(), settings_.arguments}); },
        [&](kill_worker& e) { crew_->kill(e.worker); },
        [&](measure_worker& e) {
          crew_->measure(e, {store_->usage().resident_bytes,
                             [this](std::uint64_t bytes) { return store_->spill(bytes); }});
        },
        [&](reserve_room& e) { store_->reserve(e.ticket, e.size); },
        [&](commit_room& e) { store_->commit(e.ticket, e.id); },
        [&](abandon_room& e) { store_->abandon(e.ticket); },
        [&](pin_objects& e) { store_->pin(e.ticket, std::move(e.sources)); },
        [&](unpin_objects& e) { store_->unpin(e.ticket); },
        [&](free_object& e) { store_->free(e.id); },
    };
    while (!core_.out.empty()) {
      // Carrying one out may bring further events, and their effects.
      std::swap(doing_, core_.out);
      for (auto& each : doing_)
        std::visit(act, each);
      doing_.clear();
    }
  }

  static void log_report(const wire::message& message) {
    const auto* report = std::get_if<wire::report>(&message);
    if (report != nullptr && report->outcome.error)
      log::info("nanny", "task.failed task={} attempt={} error={}", to_string(report->id),
                report->attempt, report->outcome.error.kind());
  }

  void reserved(ticket request, result<wire::location> place) override {
    core_.reserved(request, place);
  }
  void pinned(ticket request, std::vector<wire::location> places) override {
    core_.pinned(request, places);
  }
  void pin_failed(ticket request, const pin_failure& why) override {
    core_.pin_failed(request, why, hub_->now());
  }
  void fetched(object_id id) override { core_.out.emplace_back(to_scheduler{wire::stored{id}}); }

  const nanny_settings& settings_;
  const peer_id self_;
  const int signals_;
  core core_;
  effects doing_;
  hub* hub_ = nullptr;
  std::optional<crew> crew_;
  std::optional<object_store> store_;
  channel_id scheduler_ = 0;
  error ending_;
};

} // namespace

error run_nanny(const nanny_settings& settings) {
  const auto signals = os::make_signal_descriptor({SIGTERM, SIGINT, SIGHUP});
  os::become_subreaper();
  os::raise_descriptor_limit();
  const auto self = new_identity();
  nanny_actor nanny{settings, self, signals.get()};
  run_broker(nanny, {.self = {peer_kind::nanny, self, settings.offer.name}});
  return nanny.ending();
}

} // namespace roost
