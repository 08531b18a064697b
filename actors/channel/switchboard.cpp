// The hub that a role sees: its channels by number, and the order of things after each round.

#include "actors/channel/channel_end.hpp"
#include "actors/channel/reasons.hpp"

#include <set>
#include <unordered_map>

namespace roost {

namespace channel {
namespace {

constexpr std::chrono::seconds quit_timeout{1};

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

  std::vector<std::string> listen(const std::string&, const std::string&) override {
    throw error{invalid_request{{}, "this broker takes only Unix sockets"}};
  }

  channel_id dial(dial_options) override {
    throw error{invalid_request{{}, "this broker takes only Unix sockets"}};
  }

  std::optional<std::string> local_address(channel_id id) const override {
    const auto found = channels_.find(id);
    return found == channels_.end() ? std::nullopt : found->second.end.local_host();
  }

  void send(channel_id to, wire::message message) override {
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

  void offload(std::function<void()> work, std::function<void(const error&)> done) override {
    loop_.offload(std::move(work), [this, done = std::move(done)](const error& thrown) {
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
    auto wanted = time_point::max();
    if (!leave_by_)
      wanted = role_.settle().value_or(time_point::max());
    if (quitting_ && !leave_by_)
      begin_leaving();
    advance_touched();
    if (!touched_.empty())
      return now();
    wanted = std::min(leave_by_.value_or(wanted), next_due_);
    return wanted == time_point::max() ? std::nullopt : std::optional{wanted};
  }

  bool finished() const override { return leave_by_ && (channels_.empty() || *leave_by_ <= now()); }

private:
  struct entry {
    entry(channel_id id, session::side side, switchboard& parent)
        : end{id, side, parent.options_, parent.loop_, parent} {}
    channel_end end;
  };

  void opened(channel_id id, const peer_info& peer) override {
    if (!quitting_)
      role_.opened(id, peer);
  }

  void received(channel_id id, wire::message&& message,
                std::span<const std::byte> payload) override {
    if (!quitting_)
      role_.received(id, std::move(message), payload);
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

  void expect(std::optional<time_point> deadline) {
    next_due_ = std::min(next_due_, deadline.value_or(time_point::max()));
  }

  void wake_those_due() {
    next_due_ = time_point::max();
    for (auto& [id, each] : channels_) {
      if (const auto deadline = each.end.deadline(); deadline && *deadline <= now())
        touched(id);
      else
        expect(deadline);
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
      if (found->end.owes_notice())
        touched(id);
      else if (found->end.finished())
        channels_.erase(id);
      else
        expect(found->end.deadline());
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
  channel_id last_id_ = 0;
  std::unordered_map<channel_id, entry> channels_;
  std::vector<channel_id> touched_;
  std::vector<channel_id> advancing_;
  std::set<int> watched_;
  time_point next_due_ = time_point::max(); ///< No deadline of ours is earlier.
  std::optional<time_point> leave_by_;
  bool started_ = false;
  bool quitting_ = false;
};

} // namespace
} // namespace channel

void run_broker(role& logic, const broker_options& options) {
  if (options.liveness < std::chrono::milliseconds{10})
    throw error{invalid_request{{}, "the liveness timeout must be 10ms or more"}};
  channel::run_event_loop(channel::name_of(options.self.kind), [&](channel::event_loop& loop) {
    return std::make_unique<channel::switchboard>(logic, options, loop);
  });
}

} // namespace roost
