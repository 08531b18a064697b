// The implementation of `hub`: it keeps a role's channels by id, and orders the work that follows
// each round of events.

#include "actors/channel/connection/channel_end.hpp"
#include "actors/channel/connection/dialler.hpp"
#include "actors/channel/connection/listener.hpp"
#include "actors/channel/session/admission.hpp"
#include "actors/channel/session/reasons.hpp"
#include "actors/os/shortage.hpp"

#include <fmt/format.h>

#include <set>
#include <unordered_map>

namespace roost {

namespace channel {
namespace {

constexpr std::chrono::seconds quit_timeout{1};
constexpr auto never = time_point::max();

class switchboard final : public hub, public loop_client, channel_end::owner {
public:
  switchboard(role& logic, broker_options options, event_loop& loop)
      : role_{logic}, options_{std::move(options)}, loop_{loop} {}

  channel_id adopt(os::descriptor socket) override {
    if (!socket)
      throw error{invalid_request{{}, "a channel cannot be made from a closed descriptor"}};
    add(session::side::adopted).end.adopt(std::move(socket));
    return last_id_;
  }

  std::vector<std::string> listen(const std::string& address, const std::string& key) override {
    if (key.size() != key_bytes)
      throw error{invalid_request{
          {}, fmt::format("a cluster's key has {} bytes, not {}", key_bytes, key.size())}};
    return listen_with(address, ring_of(key));
  }

  std::vector<std::string> listen_with(const std::string& address, const key_ring& keys) override {
    return listeners_
        .emplace_back(
            loop_, options_, address, keys,
            [this](const auto& secured, const auto& theirs) { return admit(secured, theirs); })
        .addresses();
  }

  channel_id dial(dial_options wishes) override {
    if (!wishes.find)
      throw error{invalid_request{{}, "a dial needs a function that finds the route"}};
    auto& made = add(session::side::dialler);
    made.redial = std::make_unique<dialler>(made.end, std::move(wishes), options_, loop_);
    return last_id_;
  }

  std::optional<std::string> local_address(channel_id id) const override {
    const auto found = channels_.find(id);
    return found == channels_.end() ? std::nullopt : found->second.end.local_host();
  }

  std::chrono::nanoseconds silence_of(channel_id id) const override {
    const auto found = channels_.find(id);
    if (found == channels_.end())
      return {};
    const auto& monitor = found->second.end.liveness();
    return monitor ? monitor->silence(now()) : std::chrono::nanoseconds{0};
  }

  void send(channel_id to, wire::message&& message) override {
    if (auto* found = find(to))
      found->end.send(std::move(message));
  }

  void send_bulk(channel_id to, wire::message message, bulk payload) override {
    if (auto* found = find(to))
      found->end.send_bulk(std::move(message), std::move(payload));
  }

  void close(channel_id id, const error& reason) override {
    if (auto* found = find(id))
      found->end.close(reason);
  }

  void watch(int descriptor, std::function<void()> readable) override {
    loop_.watch(descriptor, readiness::readable, [this, readable = std::move(readable)] {
      if (!quitting_)
        readable();
    });
    watched_.insert(descriptor);
  }

  void unwatch(int descriptor) override {
    if (watched_.erase(descriptor) > 0)
      loop_.unwatch(descriptor);
  }

  std::vector<wire::helper_status> helpers() const override { return loop_.helpers(); }

  void offload(helper who, std::function<void()> work,
               std::function<void(const error&)> done) override {
    loop_.offload(who, std::move(work), [this, done = std::move(done)](const error& thrown) {
      if (!quitting_ && done)
        done(thrown);
    });
  }

  time_point now() const override { return loop_.now(); }
  void quit() override { quitting_ = true; }

  std::optional<time_point> settle() override {
    if (!std::exchange(started_, true))
      role_.start(*this);
    if (next_due_ <= now())
      wake_those_due();
    give_notices();
    auto wanted = never;
    if (!leave_by_)
      wanted = role_.settle().value_or(never);
    if (quitting_ && !leave_by_)
      begin_leaving();
    advance_touched();
    for (auto& each : listeners_)
      wanted = std::min(wanted, each.advance().value_or(never));
    if (!touched_.empty())
      return now();
    wanted = std::min({wanted, leave_by_.value_or(never), next_due_});
    return wanted == never ? std::nullopt : std::optional{wanted};
  }

  bool finished() const override { return leave_by_ && (channels_.empty() || *leave_by_ <= now()); }

private:
  struct entry {
    entry(channel_id id, session::side side, switchboard& parent)
        : end{id, side, parent.options_, parent.loop_, parent} {}

    [[nodiscard]] time_point deadline() const {
      return std::min(end.deadline().value_or(never),
                      redial ? redial->deadline().value_or(never) : never);
    }

    channel_end end;
    std::unique_ptr<dialler> redial;
    std::string key_name;
  };

  void opened(channel_id id, const peer_info& peer) override {
    // A cluster has one liveness timeout, so a nanny's own listener uses its scheduler's.
    if (const auto& liveness = channels_.at(id).end.liveness();
        liveness && peer.kind == peer_kind::scheduler)
      options_.liveness = liveness->liveness();
    await_if_journalled(id);
    auto proved = peer;
    proved.key_name = channels_.at(id).key_name;
    if (!quitting_)
      role_.opened(id, proved);
  }

  void received(channel_id id, wire::message&& message,
                std::span<const std::byte> payload) override {
    if (const auto* welcome = std::get_if<wire::welcome>(&message)) {
      scheduler_has_journal_ = welcome->era != 0;
      await_if_journalled(id);
    }
    if (!quitting_)
      role_.received(id, std::move(message), payload);
  }

  /// A scheduler with a journal is waited for. If it was only stopped or out of reach, it knows its
  /// peers by their channels, so these stay open until another scheduler answers.
  void await_if_journalled(channel_id id) {
    auto& its = channels_.at(id);
    if (const auto& peer = its.end.protocol().peer();
        scheduler_has_journal_ && its.redial && peer && peer->kind == peer_kind::scheduler)
      its.redial->await_return();
  }

  void touched(channel_id id) override { touched_.push_back(id); }

  entry& add(session::side side) {
    ++last_id_;
    return channels_.try_emplace(last_id_, last_id_, side, *this).first->second;
  }

  entry* find(channel_id id) {
    const auto found = channels_.find(id);
    return found == channels_.end() ? nullptr : &found->second;
  }

  error admit(const std::shared_ptr<connection>& secured, const wire::hello& theirs) {
    auto [refusal, id] = admission_.judge(theirs, now(), secured->key_name());
    if (refusal || (id == 0 && quitting_))
      return refusal;
    if (id == 0 && !os::has_descriptors_for(os::descriptor_use::new_peer))
      return too_many_files(options_.self, os::descriptors_max());
    if (id == 0) {
      add(session::side::listener).key_name = secured->key_name();
      id = last_id_;
      admission_.add(theirs, id, secured->key_name());
    }
    auto& end = channels_.at(id).end;
    if (end.finished() || end.protocol().over())
      return end.reason();
    if (!end.protocol().peer() || end.protocol().is_fresh(theirs))
      end.connect(secured, theirs, {});
    return {};
  }

  void wake_those_due() {
    next_due_ = never;
    for (auto& [id, each] : channels_) {
      if (const auto deadline = each.deadline(); deadline <= now())
        each.end.touch();
      else
        next_due_ = std::min(next_due_, deadline);
    }
  }

  void give_notices() {
    // By index, since the role may touch further channels.
    for (std::size_t i = 0; i < touched_.size(); ++i) { // NOLINT(modernize-loop-convert)
      const auto id = touched_[i];
      if (auto* found = find(id))
        if (const auto reason = found->end.take_notice(); reason && !quitting_)
          role_.closed(id, reason);
    }
  }

  void advance_touched() {
    advancing_.swap(touched_);
    for (const auto id : advancing_) {
      auto* found = find(id);
      if (found == nullptr)
        continue;
      found->end.advance();
      if (found->redial)
        found->redial->advance();
      if (found->end.owes_notice()) {
        found->end.touch();
      } else if (found->end.finished()) {
        admission_.remove(id, found->end.reason(), now());
        channels_.erase(id);
      } else {
        next_due_ = std::min(next_due_, found->deadline());
      }
    }
    advancing_.clear();
  }

  void begin_leaving() {
    leave_by_ = now() + quit_timeout;
    for (const int descriptor : std::exchange(watched_, {}))
      loop_.unwatch(descriptor);
    const auto reason = lost(options_.self, "has shut down");
    for (auto& [id, each] : channels_)
      each.end.close(reason);
  }

  role& role_;
  broker_options options_;
  event_loop& loop_;
  admission admission_{options_};
  std::list<listener> listeners_;
  channel_id last_id_ = 0;
  std::unordered_map<channel_id, entry> channels_;
  std::vector<channel_id> touched_;
  std::vector<channel_id> advancing_;
  std::set<int> watched_;
  time_point next_due_ = never; ///< No deadline of ours is earlier.
  std::optional<time_point> leave_by_;
  bool scheduler_has_journal_ = false;
  bool started_ = false;
  bool quitting_ = false;
};

} // namespace
} // namespace channel

void run_broker(role& logic, const broker_options& options) {
  if (options.liveness < std::chrono::milliseconds{10})
    throw error{invalid_request{{}, "the liveness timeout must be 10ms or more"}};
  channel::run_event_loop(options.self.kind, [&](channel::event_loop& loop) {
    return std::make_unique<channel::switchboard>(logic, options, loop);
  });
}

} // namespace roost
