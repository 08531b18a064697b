#include "actors/nanny/nanny_role.hpp"

#include "actors/base/log.hpp"
#include "actors/base/overloaded.hpp"
#include "actors/nanny/telemetry.hpp"
#include "actors/os/process.hpp"
#include "actors/store/call_routes.hpp"

#include <roost/units.hpp>

#include <csignal>

namespace roost::nanny {

namespace {

constexpr auto load_interval = std::chrono::milliseconds{200};

class nanny_actor final : public nanny_role, private store_listener {
public:
  nanny_actor(const nanny_settings& settings, incarnation_settings own)
      : settings_{settings}, own_{std::move(own)},
        core_{{.slots = settings.offer.slots,
               .host_memory = settings.offer.memory,
               .default_budget = settings.default_budget,
               .name = settings.offer.name,
               .warm_environment = settings.warm_environment}} {}

  [[nodiscard]] const error& ending() const override { return ending_; }
  [[nodiscard]] bool should_rejoin() const override {
    return store_ && !signalled_ && !evict_at_ && !settings_.is_local && !ending_.is<cancelled>() &&
           !ending_.is<access_denied>() && !ending_.is<version_mismatch>();
  }

  [[nodiscard]] const core& state() const override { return core_; }
  [[nodiscard]] const object_store* objects() const override { return store_ ? &*store_ : nullptr; }

  void describe(wire::resume& into) override {
    carry_out();
    core_.describe(into);
    into.offer = present_offer();
    into.objects = store_->held();
    into.draining = evict_at_.has_value();
    last_load_ = {};
  }

private:
  void start(hub& host) override {
    hub_ = &host;
    scheduler_ = settings_.connect(host);
    if (own_.signals)
      host.watch(*own_.signals, [this] {
        if (const auto signal = os::read_signal(*own_.signals))
          on_signal(*signal);
      });
    if (settings_.end_on)
      host.watch(*settings_.end_on, [this] {
        hub_->unwatch(*settings_.end_on);
        if (char any = 0; !settings_.outlives_input ||
                          os::read_some(*settings_.end_on, {&any, 1}).value_or(0) > 0)
          end(cancelled{{}, "its input has ended"});
      });
    if (settings_.is_local) {
      join();
      core_.warm_up(host.now());
    }
  }

  void join() {
    store_.emplace(
        *hub_, static_cast<store_listener&>(*this),
        store_options{.self = own_.self,
                      .site = settings_.site,
                      .memory_limit = settings_.store_memory,
                      .directory = settings_.directory,
                      .key = settings_.key ? settings_.key() : "",
                      .spares = std::make_shared<store::spare_files>(settings_.store_memory / 4)});
    store_->relay_through(scheduler_);
    routes_.emplace(*hub_, scheduler_, settings_.key ? settings_.key() : "");
    workers_ = own_.make_workers(*hub_, core_, *store_);
    if (settings_.listen)
      addresses_ = settings_.listen(*hub_, scheduler_);
    auto offer = present_offer();
    log::info("nanny", "nanny.joined name={} workers={} memory={}", offer.name, offer.slots,
              format_size(offer.memory));
    hub_->send(scheduler_, std::move(offer));
  }

  [[nodiscard]] wire::offer present_offer() const {
    auto offer = settings_.offer;
    offer.previous = own_.previous;
    offer.addresses = addresses_;
    if (settings_.drain_at)
      offer.lifetime_ns = std::max<std::int64_t>((*settings_.drain_at - hub_->now()).count(), 1);
    return offer;
  }

  void on_signal(int signal) {
    const auto why = "it got " + os::describe({.signal = signal});
    // Batch systems warn of the end of a walltime with the first two, and LSF's `bkill` begins with
    // SIGINT.
    const bool is_warning = signal == SIGUSR1 || signal == SIGUSR2 ||
                            (signal == SIGINT && !settings_.offer.pool.empty());
    const bool is_second = !is_warning && std::exchange(signalled_, true);
    if (is_second && ending_)
      return core_.shut_down(hub_->now());
    if (is_second || (!is_warning && signal != SIGTERM))
      return end(cancelled{{}, why}, !is_second);
    drain(why + (is_warning ? "" : "; a second signal ends it at once"));
  }

  void drain(const std::string& why) override {
    if (evict_at_ || ending_)
      return;
    if (settings_.is_local || !store_)
      return end(cancelled{{}, why.substr(0, why.find(';'))});
    log::info("nanny", "nanny.draining name={}: {}", settings_.offer.name, why);
    hub_->send(scheduler_, wire::drain{});
    core_.begin_drain();
    evict_at_ = hub_->now() + settings_.drain_grace;
  }

  void opened(channel_id channel, const peer_info& peer) override {
    if (!store_)
      join();
    store_->opened(channel, peer);
    routes_->opened(channel);
    workers_->opened(channel);
  }

  void received(channel_id channel, wire::message&& message,
                std::span<const std::byte> payload) override {
    if (const auto* gone = std::get_if<wire::peer_gone>(&message)) {
      routes_->gone(gone->peer);
      core_.peer_gone(*gone);
      workers_->client_gone(gone->peer);
    }
    if (store_->received(channel, message, payload) || ending_)
      return;
    if (auto* calls = std::get_if<wire::invoke>(&message))
      core_.invoke({channel, calls->from}, std::move(*calls));
    else if (auto* reply = std::get_if<wire::answer>(&message))
      core_.answer(std::move(*reply));
    else if (channel == scheduler_ && std::holds_alternative<wire::drain>(message))
      drain("its pool has given it up");
    else if (const auto* asked = std::get_if<wire::inquiry>(&message))
      answer(*asked);
    else if (channel == scheduler_)
      core_.from_scheduler(std::move(message), hub_->now());
  }

  void answer(const wire::inquiry& asked) {
    wire::question question;
    if (!wire::decode(asked.body, question))
      question = {};
    workers_->answer(question, [this, request = asked.request](const wire::observation& seen) {
      hub_->send(scheduler_, wire::findings{request, wire::encoded(seen)});
    });
  }

  void closed(channel_id channel, const error& reason) override {
    if (store_) {
      store_->closed(channel);
      workers_->closed(channel);
    }
    if (const auto nanny = routes_ ? routes_->closed(channel) : std::nullopt)
      core_.peer_gone({*nanny, true});
    if (channel == scheduler_)
      end(reason);
  }

  std::optional<time_point> settle() override {
    // No limit may be judged while the outcome that meets it lies unread.
    auto next = workers_ ? workers_->poll(core_due_ && *core_due_ <= hub_->now()) : std::nullopt;
    if (settings_.drain_at && *settings_.drain_at <= hub_->now())
      drain("its walltime is nearly over");
    else
      next = earliest(next, settings_.drain_at);
    const bool evicting = evict_at_ && *evict_at_ <= hub_->now();
    if (evicting)
      core_.evict_all(hub_->now());
    if (store_) {
      do {
        carry_out();
        next = earliest(next, store_->settle());
        core_due_ = core_.settle(hub_->now());
      } while (!core_.out.empty());
      next = earliest(earliest(next, core_due_), workers_->due());
      if (!ending_)
        next = earliest(next, workers_->watch_gpus());
      next = earliest(next, report_load());
      next = earliest(next, workers_->sample_stacks());
      next = earliest(next, telemetry_.settle(core_, *hub_, scheduler_));
      workers_->pace_output();
    }
    if (ending_ && (!workers_ || workers_->empty()))
      hub_->quit();
    return evicting ? next : earliest(next, evict_at_);
  }

  std::optional<time_point> report_load() {
    if (hub_->now() < load_due_)
      return load_due_;
    auto load = core_.load();
    const auto stored = store_->usage();
    load.objects = stored.objects;
    load.resident_bytes = stored.resident_bytes;
    load.spilled_bytes = stored.spilled_bytes;
    load.received_bytes = stored.received_bytes;
    load.helpers = hub_->helpers();
    load.gpus = workers_->gpu_load();
    if (std::exchange(last_load_, load) != load) {
      hub_->send(scheduler_, load);
      load_due_ = hub_->now() + load_interval;
    }
    // A helper that is stuck brings no event, and that is when its status matters.
    const bool is_busy =
        std::ranges::any_of(load.helpers, [](const auto& x) { return x.jobs > 0; });
    return is_busy ? std::optional{hub_->now() + load_interval} : std::nullopt;
  }

  /// The tasks of a nanny that was cut off may already run elsewhere, so they get no grace in which
  /// to overwrite what those runs save.
  void end(const error& why, bool may_wait = true) {
    if (ending_)
      return;
    ending_ = why;
    hub_->close(scheduler_, why);
    core_.shut_down(hub_->now(), may_wait && (settings_.is_local || why.is<cancelled>()));
  }

  void carry_out() {
    const overloaded act{
        [&](to_scheduler& e) {
          log_report(e.message);
          hub_->send(scheduler_, std::move(e.message));
        },
        [&](to_worker& e) { workers_->send(e.worker, std::move(e.message)); },
        [&](to_caller& e) {
          e.answer.to = e.back.to;
          if (e.back.through_scheduler || e.back.channel != 0)
            hub_->send(e.back.through_scheduler ? scheduler_ : e.back.channel, std::move(e.answer));
          else
            core_.answer(std::move(e.answer));
        },
        [&](to_callee& e) {
          e.calls.from = own_.self;
          if (e.calls.nanny.peer == own_.self)
            core_.invoke({.to = own_.self}, std::move(e.calls));
          else
            routes_->send(std::move(e.calls));
        },
        [&](spawn_worker& e) { workers_->spawn(e); },
        [&](kill_worker& e) { workers_->kill(e); },
        [&](measure_worker& e) {
          workers_->measure(e, {store_->usage().resident_bytes + store_->usage().spare_bytes +
                                    workers_->template_bytes(),
                                [this](std::uint64_t bytes) {
                                  return store_->drop_spares() || workers_->drop_idle_templates() ||
                                         store_->spill(bytes);
                                }});
          telemetry_.measured(core_, e);
        },
        [&](preload_modules& e) { workers_->preload(std::move(e)); },
        [&](drop_templates&) { workers_->drop_templates(); },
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

  void log_report(const wire::message& message) const {
    const auto* report = std::get_if<wire::report>(&message);
    if (report == nullptr || !report->outcome.error)
      return;
    auto id = report->id;
    for (const auto& place : core_.worker_slots())
      if (place.lease.id == report->lease && place.lease.actor)
        id = place.lease.actor; // Users know an actor by that id, and not by its incarnation's.
    log::info("nanny", "task.failed task={} attempt={} error={}", to_string(id), report->attempt,
              report->outcome.error.kind());
  }

  void reserved(ticket request, result<wire::location> place) override {
    core_.reserved(request, place);
  }
  void pinned(ticket request, std::vector<wire::location> places) override {
    if (!workers_->pinned(request, places.front()))
      core_.pinned(request, places);
  }
  void pin_failed(ticket request, const pin_failure& why) override {
    if (!workers_->pin_failed(request, why))
      core_.pin_failed(request, why, hub_->now());
  }
  void fetched(object_id id) override {
    if (!workers_->fetches(id))
      core_.out.emplace_back(to_scheduler{wire::stored{id}});
  }

  const nanny_settings& settings_;
  const incarnation_settings own_;
  core core_;
  effects doing_;
  telemetry telemetry_;
  hub* hub_ = nullptr;
  std::optional<object_store> store_;
  std::optional<call_routes> routes_;
  std::shared_ptr<worker_source> workers_;
  channel_id scheduler_ = 0;
  std::vector<std::string> addresses_;
  error ending_;
  bool signalled_ = false;
  std::optional<time_point> core_due_;
  std::optional<time_point> evict_at_;
  wire::load last_load_;
  time_point load_due_;
};

} // namespace

std::unique_ptr<nanny_role> make_nanny(const nanny_settings& settings, incarnation_settings own) {
  return std::make_unique<nanny_actor>(settings, std::move(own));
}

} // namespace roost::nanny
