#include "actors/scheduler/scheduler_actor.hpp"

#include "actors/base/log.hpp"
#include "actors/base/overloaded.hpp"
#include "actors/journal/numbering.hpp"
#include "actors/journal/recorder.hpp"
#include "actors/os/memory/allocator.hpp"
#include "actors/pool/pool_actor.hpp"
#include "actors/scheduler/history/observer_requests.hpp"
#include "actors/scheduler/jobs/job_requests.hpp"

#include <algorithm>
#include <unordered_map>

namespace roost {

namespace {

std::string words_for(const error& reason) {
  if (const auto* left = reason.get_if<cancelled>())
    return left->reason;
  const auto* lost = reason.get_if<host_lost>();
  return lost != nullptr ? lost->reason : reason.message();
}

class scheduler_actor : public scheduler_role {
public:
  explicit scheduler_actor(const scheduler_settings& settings)
      : settings_{settings}, core_{settings.policy} {}

  [[nodiscard]] const error& leftovers() const { return leftovers_; }
  [[nodiscard]] std::optional<scheduler::job_requests>& jobs() { return jobs_; }
  [[nodiscard]] scheduler::core& state() override { return core_; }

private:
  struct path {
    channel_id channel;
    bool tunnelled; ///< To a client inside a worker, by way of that worker's nanny.
  };

  void start(hub& host) override {
    hub_ = &host;
    observers_.emplace(host, core_.shown(), settings_.dashboard);
    settings_.open(host);
    jobs_.emplace(host, core_.tasks(), settings_.output_directory, is_journalled_,
                  [this](peer_id to, wire::message&& message) { send(to, std::move(message)); });
    if (!is_journalled_)
      jobs_->remove_stale_output();
    constexpr std::uint32_t first_number_max = 0xf00000;
    for (const auto& wanted : settings_.pools)
      pools_.emplace_back(
          host,
          core_.supply().add(wanted, settings_.token,
                             static_cast<std::uint32_t>(os::random_number() % first_number_max)),
          settings_.cluster_line());
    for (const int descriptor : settings_.end_on)
      host.watch(descriptor, [this, descriptor] {
        hub_->unwatch(descriptor);
        end(scheduler_lost{{}, "the scheduler was stopped"});
      });
  }

  /// Whoever asked for the end is told of it once the pools' jobs are gone.
  void end(const error& why, channel_id asker = 0) {
    if (ending_)
      return;
    ending_ = why;
    asker_ = asker;
    observers_->close();
    for (const auto& [channel, peer] : std::exchange(peers_, {}))
      if (channel != asker)
        hub_->close(channel, why);
    if (is_journalled_ && why.is<scheduler_lost>())
      return hub_->quit(); // The jobs are left for the next scheduler.
    for (auto& each : core_.supply().pools())
      each.close(hub_->now());
    core_.supply().scaled().clear();
    if (is_journalled_ && why.is<cancelled>())
      forget_peers();
  }

  /// What a journal keeps of a cluster that was shut down is only what was detached.
  void forget_peers() {
    for (const auto& [id, way] : std::exchange(paths_, {})) {
      core_.nanny_lost(id, "the cluster was shut down", hub_->now());
      core_.client_left(id, hub_->now());
      if (way.tunnelled)
        note_tunnel(id, way.channel);
    }
    core_.settle(hub_->now());
  }

  void restore(const journal::image& saved, time_point now) override {
    is_journalled_ = true;
    core_.restore(saved, now);
    for (const auto& [key, nothing] : saved[journal::table::tunnels])
      paths_[key.origin] = {key.number, true};
  }

  void known(const peer_info& peer) override {
    peers_[peer.id] = peer;
    paths_[peer.id] = {peer.id, false};
    if (peer.kind == peer_kind::client)
      core_.client_returned(peer.id);
  }

  void returned(const peer_info& peer, wire::resume&& state) override {
    if (peer.kind == peer_kind::nanny)
      core_.host_returned(peer.id, std::move(state), hub_->now());
  }

  /// The message itself, or those that it carries from a worker's client.
  static std::vector<wire::message> contents_of(const wire::message& message) {
    const auto* tunnel = std::get_if<wire::tunnel>(&message);
    std::vector<wire::message> inner;
    if (tunnel == nullptr || !wire::client_to_scheduler.decode(tunnel->batch, inner))
      return {message};
    return inner;
  }

  void expect(const wire::message& message) override {
    for (const auto& each : contents_of(message))
      core_.expect(each);
  }

  bool is_premature(const wire::message& message) override {
    return core_.is_premature(contents_of(message));
  }

  void recovered(bool nannies_are_missing) override {
    core_.recovered(nannies_are_missing, hub_->now());
    jobs_->remove_stale_output();
  }

  void save(journal::changes& out) override {
    core_.save(out);
    for (const auto key : std::exchange(changed_tunnels_, {}))
      if (paths_.contains(key.origin))
        out.put(journal::table::tunnels, key, {});
      else
        out.erase(journal::table::tunnels, key);
  }

  void note_tunnel(peer_id client, channel_id nanny) {
    if (is_journalled_)
      changed_tunnels_.push_back({client, nanny});
  }

  std::optional<time_point> wind_up() {
    std::optional<time_point> next;
    for (auto& each : pools_)
      next = earliest(next, each.settle());
    if (std::ranges::any_of(pools_, [](const auto& each) { return each.is_tidying(); }))
      return next;
    std::string left;
    for (const auto& each : core_.supply().pools()) {
      if (!each.closed(hub_->now()))
        return next;
      if (const auto text = each.leftovers(); !text.empty())
        left += "; " + text;
    }
    if (!left.empty())
      leftovers_ = invalid_request{{}, "the scheduler has ended" + left};
    if (asker_ != 0)
      hub_->close(asker_, leftovers_ ? leftovers_ : ending_);
    hub_->quit();
    return std::nullopt;
  }

  std::optional<time_point> settle_pools() {
    std::optional<time_point> next;
    for (auto& each : core_.supply().pools())
      each.await_returns(core_.is_recovering());
    for (auto& each : pools_)
      next = earliest(next, each.settle());
    for (auto& each : core_.supply().pools()) {
      for (const auto nanny : std::exchange(each.out.drains, {}))
        send(nanny, wire::drain{});
      for (const auto& [nanny, reason] : std::exchange(each.out.dismissals, {})) {
        dismiss(nanny, reason);
        next = hub_->now();
      }
    }
    return next;
  }

  void opened(channel_id channel, const peer_info& peer) override {
    if (ending_)
      return hub_->close(channel, ending_);
    if (peer.kind == peer_kind::nanny)
      log::info("scheduler", "nanny.joined name={} id={:x}", peer.name, peer.id);
    else
      log::debug("scheduler", "client.joined id={:x}", peer.id);
    if (peer.kind == peer_kind::client && first_client_ == 0)
      first_client_ = peer.id;
    peers_[channel] = peer;
    paths_[peer.id] = {channel, false};
    if (peer.kind == peer_kind::client)
      core_.client_joined(peer.id);
    else if (peer.kind == peer_kind::nanny)
      core_.nanny_connected(peer.id);
  }

  void received(channel_id channel, wire::message&& message,
                std::span<const std::byte> payload) override {
    const auto sender = peers_.find(channel);
    if (sender == peers_.end() || observers_->forbids(channel, message))
      return;
    const auto& peer = sender->second;
    observers_->heard_on(channel);
    if (std::holds_alternative<wire::shutdown>(message))
      end(cancelled{{}, "the cluster was shut down"}, channel);
    else if (std::holds_alternative<wire::resume>(message))
      dismiss(peer.id, journal::refusal_to_resume("the scheduler that runs now does not know it"));
    else if (const auto* pull = std::get_if<wire::pull>(&message))
      relay(channel, *pull);
    else if (const auto* chunk = std::get_if<wire::chunk>(&message))
      relay(*chunk, payload);
    else if (auto* calls = std::get_if<wire::invoke>(&message))
      send(calls->nanny.peer, std::move(message));
    else if (peer.kind == peer_kind::client)
      from_client(peer.id, std::move(message));
    else if (const auto* tunnel = std::get_if<wire::tunnel>(&message))
      emerge(channel, *tunnel);
    else
      core_.from_nanny(peer.id, std::move(message), hub_->now());
  }

  void from_client(peer_id client, wire::message&& message) {
    if (is_one_of<wire::preload>(message))
      tell_nannies(message);
    else if (auto link = observers_->answer(message))
      send(client, std::move(*link));
    else if (!jobs_->take(client, message, core_.is_recovering()))
      core_.from_client(client, std::move(message), hub_->now());
  }

  void tell_nannies(const wire::message& message) {
    for (const auto& [channel, peer] : peers_)
      if (peer.kind == peer_kind::nanny)
        hub_->send(channel, wire::message{message});
  }

  void relay(channel_id from, const wire::pull& pull) {
    const auto program =
        pull.to == scheduler::scheduler_itself ? core_.actors().program(pull.id) : nullptr;
    if (const auto holder = paths_.find(pull.to); holder != paths_.end())
      hub_->send(holder->second.channel, pull);
    else if (program && pull.size <= bulk_bytes_max && pull.size <= program->size() &&
             pull.offset <= program->size() - pull.size)
      hub_->send_bulk(
          from, wire::chunk{pull.to, pull.from, pull.transfer, pull.offset},
          {program, std::as_bytes(std::span{*program}).subspan(pull.offset, pull.size)});
    else
      hub_->send(from, wire::chunk{.from = pull.to,
                                   .to = pull.from,
                                   .transfer = pull.transfer,
                                   .offset = pull.offset,
                                   .missing = true});
  }

  /// The puller's window bounds how much of a transfer can be here at once.
  void relay(const wire::chunk& chunk, std::span<const std::byte> payload) {
    const auto puller = paths_.find(chunk.to);
    if (puller == paths_.end())
      return;
    const auto copy = std::make_shared<std::vector<std::byte>>(payload.begin(), payload.end());
    hub_->send_bulk(puller->second.channel, chunk, {copy, *copy});
  }

  void emerge(channel_id channel, const wire::tunnel& tunnel) {
    if (tunnel.closed) {
      paths_.erase(tunnel.client);
      note_tunnel(tunnel.client, channel);
      return core_.client_left(tunnel.client, hub_->now());
    }
    if (paths_.try_emplace(tunnel.client, path{channel, true}).second)
      note_tunnel(tunnel.client, channel);
    std::vector<wire::message> inner;
    // The nanny is not at fault, so its channel stays open. It stops the worker.
    if (!wire::client_to_scheduler.decode(tunnel.batch, inner))
      return hub_->send(channel, wire::tunnel{.client = tunnel.client, .closed = true});
    for (auto& each : inner)
      from_client(tunnel.client, std::move(each));
  }

  void closed(channel_id channel, const error& reason) override {
    const auto gone = peers_.extract(channel);
    if (settings_.policy.single_host && !observers_->is_dashboard(channel) &&
        (!gone || gone.mapped().id == first_client_))
      return hub_->quit();
    if (!gone)
      return;
    const auto& peer = gone.mapped();
    if (peer.kind == peer_kind::nanny) {
      log::info("scheduler", "nanny.left name={} id={:x}: {}", peer.name, peer.id,
                words_for(reason));
      core_.nanny_lost(peer.id, words_for(reason), hub_->now());
    }
    std::erase_if(paths_, [&](const auto& each) {
      const auto& [id, way] = each;
      if (way.channel == channel && (way.tunnelled || peer.kind == peer_kind::client))
        core_.client_left(id, hub_->now());
      if (way.channel == channel && way.tunnelled)
        note_tunnel(id, channel);
      return way.channel == channel;
    });
    // Or news that names it would follow the news of its end, and calls would be sent to it.
    send_effects();
    for (const auto& [other, info] : peers_)
      hub_->send(other, wire::peer_gone{peer.id});
  }

  void send_effects() {
    for (auto& [to, message] : core_.out.messages)
      send(to, std::move(message));
    core_.out.messages.clear();
  }

  std::optional<time_point> settle() override {
    if (ending_)
      return wind_up();
    const auto next = core_.settle(hub_->now());
    for (const auto& text : std::exchange(core_.out.warnings, {}))
      log::warn("scheduler", "{}", text);
    observers_->settle();
    send_effects();
    if (!core_.out.dismissals.empty()) {
      for (const auto& [nanny, reason] : std::exchange(core_.out.dismissals, {}))
        dismiss(nanny, reason);
      return hub_->now();
    }
    return earliest(next, settle_pools());
  }

  void dismiss(peer_id nanny, const error& reason) {
    if (const auto found = paths_.find(nanny); found != paths_.end()) {
      const auto channel = found->second.channel;
      hub_->close(channel, reason);
      closed(channel, reason);
    }
  }

  /// Adds what only the broker knows.
  void complete(wire::status& status) const {
    status.helpers = hub_->helpers();
    std::map<std::string_view, std::chrono::nanoseconds> silences;
    for (const auto& [id, where] : core_.hosts().hosts())
      if (const auto way = paths_.find(id); way != paths_.end())
        silences[where.offer().name] = hub_->silence_of(way->second.channel);
    for (auto& each : status.hosts)
      each.silent_seconds = static_cast<std::uint32_t>(
          std::chrono::ceil<std::chrono::seconds>(silences[each.offer.name]).count());
  }

  void send(peer_id to, wire::message&& message) {
    const auto found = paths_.find(to);
    if (found == paths_.end())
      return;
    if (auto* status = std::get_if<wire::status>(&message))
      complete(*status);
    if (log::enabled(log::level::debug))
      if (const auto* batch = std::get_if<wire::assign>(&message))
        for (const auto& task : batch->tasks)
          log::debug("scheduler", "task.assigned task={} attempt={} function={} nanny={}",
                     to_string(task.id), task.attempt, batch->function,
                     peers_.at(found->second.channel).name);
    if (!found->second.tunnelled)
      return hub_->send(found->second.channel, std::move(message));
    hub_->send(found->second.channel,
               wire::tunnel{.client = to, .batch = wire::scheduler_to_client.encoded(message)});
  }

  const scheduler_settings& settings_;
  scheduler::core core_;
  std::optional<scheduler::observer_requests> observers_;
  std::optional<scheduler::job_requests> jobs_;
  hub* hub_ = nullptr;
  peer_id first_client_ = 0; ///< A local cluster is that client's, and ends with it.
  std::map<channel_id, peer_info> peers_;
  std::unordered_map<peer_id, path> paths_;
  std::list<pool::pool_actor> pools_;
  error ending_;
  channel_id asker_ = 0;
  error leftovers_;
  bool is_journalled_ = false;
  std::vector<object_id> changed_tunnels_;
};

} // namespace

std::unique_ptr<scheduler_role> make_scheduler(const scheduler_settings& settings) {
  return std::make_unique<scheduler_actor>(settings);
}

void run_scheduler(peer_id self, const scheduler_settings& settings) {
  os::tune_allocator_for_batches();
  scheduler_actor scheduler{settings};
  std::optional<scheduler::journal_after_output> disk;
  std::optional<journal::recorder> recorder;
  role* logic = &scheduler;
  if (settings.journal != nullptr)
    logic = &recorder.emplace(scheduler, disk.emplace(*settings.journal, scheduler.jobs()),
                              settings.liveness);
  run_broker(*logic,
             {.self = {peer_kind::scheduler, self, "scheduler"}, .liveness = settings.liveness});
  if (!recorder && !settings.output_directory.empty())
    scheduler::output_files{settings.output_directory, false}.remove_jobs_except({});
  if (const auto& failure =
          recorder && recorder->failure() ? recorder->failure() : scheduler.leftovers())
    throw error{failure};
}

} // namespace roost
