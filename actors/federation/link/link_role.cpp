#include "actors/federation/link/link_role.hpp"

#include "actors/base/log.hpp"
#include "actors/base/overloaded.hpp"
#include "actors/channel/session/reasons.hpp"
#include "actors/federation/access/key_reader.hpp"
#include "actors/federation/link/round_tracker.hpp"
#include "actors/federation/link/status_writer.hpp"
#include "actors/federation/rounds/round_protocol.hpp"
#include "actors/federation/storage/inflow.hpp"
#include "actors/federation/storage/outflow.hpp"
#include "actors/os/process.hpp"

#include <algorithm>
#include <set>

namespace roost::fl {

namespace {

thread_local bool calls_back = false;

using namespace std::chrono_literals;
using std::chrono::nanoseconds;

/// Few enough that a reading of the keys does not wait long behind uploads.
constexpr std::size_t writes_offloaded_max = 8;
constexpr auto reminder_interval = 60s;
/// How long a complete run waits for nodes that have not heard so.
constexpr nanoseconds farewell_max = 10s;

/// Joins the channels to the tracker of the open phase. It never touches the disk: the aggregator
/// runs the calls of the round protocol, and the disk writer has the uploads, the keys and the
/// status.
///
///     starting --> gathering --> busy --> open --> closing --> busy
///                                 '--> leaving
class link_role final : public role {
public:
  link_role(round_protocol& protocol, int stop, listening_callback listening,
            const transfer_limits& limits, error& failure)
      : protocol_{protocol}, options_{protocol.options()}, folder_{protocol.folder()}, stop_{stop},
        listening_{std::move(listening)}, limits_{limits}, failure_{failure} {}

  void start(hub& host) override {
    host_ = &host;
    disk_ = std::make_unique<write_queue>(host, writes_offloaded_max);
    const auto addresses = host.listen_with(protocol_.listen_address(), keys_.ring());
    host.watch(stop_, [this] {
      end(stage_ == stage::leaving ? error{}
                                   : cancelled{{.function = "the link"}, "it was told to stop"});
    });
    if (const int wake = protocol_.wake_event(); wake >= 0)
      host.watch(wake, [this, wake] {
        os::clear_event(wake);
        is_woken_ = true;
      });
    disk_->push([this, addresses] { protocol_.remember(addresses); }, end_on_failure());
    check_keys([this, addresses] {
      stage_ = stage::gathering;
      if (protocol_.resumes())
        expected_.insert(invited().begin(), invited().end());
      reminder_ = host_->now() + reminder_interval;
      status_.write(*host_, current_status());
      disk_->after_writes([this, addresses] {
        listening_(addresses);
        announced_ = true;
      });
    });
  }

  void opened(channel_id channel, const peer_info& peer) override {
    const auto node = node_of(peer.key_name);
    if (const auto before = nodes_.find(node); before != nodes_.end())
      dismiss(node, before->second.incarnation == peer.id
                        ? channel::lost(peer, "has opened a new channel")
                        : invalid_request{{}, "another process has connected as node " + node});
    nodes_.emplace(node, connection{channel, peer.id, peer.key_name, outflow{limits_}});
    names_[channel] = node;
    expected_.insert(node);
    keys_.hurry(); // The key may have been revoked since the last reading.
    log::info("link", "node.connected name={}", node);
    note_connection(node, true);
    if (stage_ == stage::open)
      tracker_->connected(node);
    else if (stage_ == stage::leaving)
      say_farewell(node);
    act();
  }

  void received(channel_id channel, wire::message&& message,
                std::span<const std::byte> payload) override {
    const auto node = names_.at(channel);
    const bool open = stage_ == stage::open || (works_on() && stage_ != stage::leaving);
    if (const auto upload = uploads_.find(node); upload != uploads_.end())
      if (const auto overrun = upload->second.overrun()) {
        log::warn("link", "node.disconnected name={}: {}", node, overrun.message());
        return dismiss(node, overrun);
      }
    std::visit(
        overloaded{[&](const wire::fl_need& need) {
                     if (models_.contains(need.hash) && need.hash == task_of(node).model_hash)
                       nodes_.at(node).download.start(models_.at(need.hash), need.hash,
                                                      need.offset);
                   },
                   [&](const wire::fl_credit& credit) { nodes_.at(node).download.on(credit); },
                   [&](const wire::fl_chunk& chunk) {
                     if (open && tracker_->admit(node, chunk, payload.size()))
                       uploads_.at(node).write(folder_.upload(task_of(node), node, chunk.hash),
                                               chunk, payload, end_on_failure());
                   },
                   [&](const auto& other) {
                     if constexpr (requires { tracker_->on(node, other); })
                       if (open)
                         tracker_->on(node, other);
                   }},
        unwrapped(message));
    act();
  }

  void closed(channel_id channel, const error& reason) override {
    const auto found = names_.find(channel);
    if (found == names_.end())
      return;
    const auto node = found->second;
    if (stage_ == stage::leaving && reason.is<cancelled>())
      expected_.erase(node);
    else
      log::info("link", "node.disconnected name={}: {}", node, channel::gist(reason));
    forget(node);
  }

  std::optional<time_point> settle() override {
    const auto now = host_->now();
    // A complete run that is resumed ends at once, but not before its owner knows that it started.
    if (ended_ || !announced_)
      return std::nullopt;
    if (stage_ == stage::gathering && (protocol_.resumes() || gathered()))
      move_on([] {});
    if (stage_ == stage::open) {
      for (const auto& [name, each] : nodes_)
        if (each.download.hash() == task_of(name).model_hash)
          tracker_->delivered(name, each.download.delivered());
      tracker_->note_time(now);
      if (std::exchange(is_woken_, false) || tracker_->may_close(now))
        close_phase();
    }
    if (stage_ == stage::leaving && (expected_.empty() || leave_by_ <= now))
      end({});
    if (const auto due = keys_.due(); due && *due <= now)
      check_keys([] {});
    for (auto& [name, each] : nodes_) {
      each.download.pump(*host_, each.channel);
      if (const auto upload = uploads_.find(name); upload != uploads_.end())
        upload->second.grant(*host_, each.channel);
    }
    if (reminder_ <= now)
      remind();
    if (const auto due = status_.due(); due && *due <= now)
      status_.write(*host_, current_status());
    auto next = earliest(earliest(keys_.due(), status_.due()), std::optional{reminder_});
    if (stage_ == stage::open && tracker_->deadline() > now)
      next = earliest(next, tracker_->deadline());
    if (stage_ == stage::leaving)
      next = earliest(next, std::optional{leave_by_});
    return next;
  }

  /// For what was thrown through the broker, which has ended.
  void note_crash(const error& why) {
    note_end(why);
    status_.write_here(current_status());
  }

private:
  enum class stage : std::uint8_t { starting, gathering, busy, open, closing, leaving };

  using model_files = std::map<std::string, std::shared_ptr<const mapped_file>>; ///< By hash.

  struct connection {
    channel_id channel = 0;
    peer_id incarnation = 0;
    std::string key_name{};
    outflow download;
  };

  [[nodiscard]] const std::vector<std::string>& invited() const { return keys_.issued().nodes; }

  [[nodiscard]] const wire::fl_task& task_of(const std::string& node) const {
    return tracker_->plan().work_of(node).task;
  }

  /// Whether nodes work and upload across the end of a phase.
  [[nodiscard]] bool works_on() const {
    return tracker_ &&
           (tracker_->plan().closes != closing::when_all_have_answered || options_.buffer_size > 0);
  }

  void note_connection(const std::string& node, bool is_connected) {
    protocol_.note_connection(node, is_connected);
    disk_->push(
        [this, is_connected,
         fields = settings{{"node", node}, {"key_name", nodes_.at(node).key_name}}] {
          protocol_.audit().write(is_connected ? "connected" : "disconnected", fields);
        },
        end_on_failure());
  }

  [[nodiscard]] write_queue::callback end_on_failure() {
    return [this](const error& thrown) {
      if (thrown)
        end(thrown);
    };
  }

  [[nodiscard]] bool gathered() const {
    return nodes_.size() >= options_.min_nodes && invited().size() >= options_.quorum;
  }

  [[nodiscard]] std::string why_gathering() const {
    return fmt::format("waiting for nodes: {} of {} are connected, and {} of {} invited",
                       nodes_.size(), options_.min_nodes, invited().size(), options_.quorum);
  }

  void forget(const std::string& node) {
    note_connection(node, false);
    names_.erase(nodes_.at(node).channel);
    nodes_.erase(node);
    if (tracker_)
      tracker_->disconnected(node);
    status_.note_change();
  }

  void dismiss(const std::string& node, const error& why) {
    host_->close(nodes_.at(node).channel, why);
    forget(node);
  }

  /// Reads the keys, ahead of the queued uploads, and puts out whoever has lost theirs.
  void check_keys(std::function<void()> then) {
    keys_.read(*host_, [this, task = task_, before = keys_.issued(),
                        then = std::move(then)](const error& thrown) {
      if (thrown)
        return end(thrown);
      if (invited() != before.nodes)
        status_.note_change();
      dismiss_revoked();
      // A node may have been revoked and invited again between two readings.
      for (const auto& [name, key] : before.keys)
        if (tracker_ && stage_ != stage::leaving && !keys_.issued().keys.contains(name) &&
            (works_on() || stage_ != stage::busy))
          tracker_->revoked(node_of(name));
      // A roster that is newer than the reading may have nodes that were invited since.
      if (task == task_ && (stage_ == stage::open || stage_ == stage::closing))
        fail_revoked();
      if (!ended_)
        then();
    });
  }

  void dismiss_revoked() {
    const auto& issued = keys_.issued();
    std::vector<std::string> revoked;
    for (const auto& [node, each] : nodes_) {
      if (issued.unreadable.contains(node))
        return end(issued.unreadable.at(node));
      if (!issued.keys.contains(each.key_name))
        revoked.push_back(node);
    }
    for (const auto& node : revoked) {
      dismiss(node, access_denied{{}, "the key of node " + node + " has been revoked"});
      expected_.erase(node);
    }
  }

  void fail_revoked() {
    for (const auto& node : tracker_->plan().roster)
      if (!std::ranges::binary_search(invited(), node))
        tracker_->revoked(node);
    carry_out();
  }

  void act() {
    status_.note_change();
    if (tracker_)
      carry_out();
  }

  void carry_out() {
    for (auto& effect : tracker_->take_effects())
      std::visit(overloaded{[&](const round_tracker::tell& it) { tell(it.node, it.message); },
                            [&](const round_tracker::discard& it) { discard(it.node); },
                            [&](const round_tracker::commit& it) {
                              disk_->after_writes([this, it, key = nodes_.at(it.node).key_name] {
                                commit(it, key);
                              });
                            }},
                 effect);
  }

  void tell(const std::string& node, const wire::fl_message& message) {
    const auto found = nodes_.find(node);
    if (found == nodes_.end())
      return;
    host_->send(found->second.channel, wrapped(message));
    if (const auto* need = std::get_if<wire::fl_need>(&message))
      uploads_.at(node).expect(*need);
  }

  void discard(const std::string& node) {
    uploads_.at(node).run([this, task = task_of(node), node] { folder_.discard(task, node); },
                          end_on_failure());
  }

  void commit(const round_tracker::commit& what, const std::string& key_name) {
    const auto intact = std::make_shared<bool>();
    host_->offload(
        helper::aggregator,
        [this, what, key_name, intact] {
          *intact = protocol_.commit(what.node, {what.outcome, key_name});
        },
        [this, node = what.node, task = what.outcome.task, intact](const error& thrown) {
          if (task != task_of(node) || stage_ == stage::leaving)
            return;
          if (thrown && !thrown.is<invalid_request>())
            return end(thrown);
          if (thrown)
            tracker_->rejected(node, thrown);
          else if (*intact)
            tracker_->stored(node);
          else
            tracker_->damaged(node);
          act();
        });
  }

  /// Takes no more answers. The keys are read first, so that no revoked node's update counts, and
  /// the writes are awaited, since the aggregator removes their folder.
  void close_phase() {
    stage_ = stage::closing;
    check_keys([this] {
      stage_ = stage::busy;
      disk_->after_writes([this, results = tracker_->results()] {
        if (!works_on())
          uploads_.clear();
        if (!task_.evaluate)
          state_ = "aggregating";
        move_on([this, results] { protocol_.close_phase(results); });
      });
    });
  }

  void move_on(std::function<void()> first) {
    stage_ = stage::busy;
    status_.note_change();
    struct opening {
      std::optional<phase_plan> plan;
      model_files models;
    };
    const auto next = std::make_shared<opening>(opening{{}, models_});
    node_set connected;
    for (const auto& [node, each] : nodes_)
      connected.insert(node);
    host_->offload(
        helper::aggregator,
        [this, first = std::move(first), next, connected] {
          calls_back = true;
          first();
          next->plan = protocol_.open_phase(connected);
          const auto before = std::exchange(next->models, {});
          if (next->plan)
            for (const auto& [hash, file] : next->plan->models)
              next->models[hash] = before.contains(hash) ? before.at(hash) : map_resident(file);
        },
        [this, next](const error& thrown) {
          if (thrown)
            return end(thrown);
          replace_models(std::move(next->models));
          if (next->plan)
            open_phase(std::move(*next->plan));
          else
            begin_leaving();
        });
  }

  void replace_models(model_files models) {
    for (auto& [name, each] : nodes_)
      if (!models.contains(each.download.hash()))
        each.download.stop();
    // Closing a file that has been deleted frees its blocks, which waits for the disk.
    disk_->push([old = std::exchange(models_, std::move(models))] {}, end_on_failure());
  }

  void open_phase(phase_plan plan) {
    const auto senders = plan.own_work.empty() ? plan.roster.size() : invited().size();
    for (const auto& node : plan.roster)
      uploads_.try_emplace(node, *disk_, limits_, senders);
    for (const auto& [node, work] : plan.own_work)
      uploads_.try_emplace(node, *disk_, limits_, senders);
    task_ = plan.work.task;
    std::optional<time_point> deadline;
    if (options_.deadline > 0s)
      deadline = host_->now() + std::chrono::ceil<nanoseconds>(options_.deadline);
    round_tracker next{std::move(plan), deadline};
    if (works_on())
      next.take_over(*tracker_);
    tracker_ = std::move(next);
    stage_ = stage::open;
    state_ = task_.evaluate ? "evaluating" : "training";
    reminder_ = host_->now() + reminder_interval;
    for (const auto& [node, each] : nodes_)
      if (!tracker_->is_connected(node))
        tracker_->connected(node);
    act();
  }

  void begin_leaving() {
    stage_ = stage::leaving;
    state_ = "finished";
    status_.note_change();
    leave_by_ =
        host_->now() + std::min(farewell_max, std::chrono::ceil<nanoseconds>(options_.liveness));
    for (const auto& [node, each] : nodes_)
      say_farewell(node);
  }

  void say_farewell(const std::string& node) {
    nodes_.at(node).download.stop();
    tell(node, wire::fl_order{.duty = wire::fl_duty::leave});
  }

  void note_end(const error& why) {
    ended_ = true;
    failure_ = why;
    state_ = !why ? "finished" : why.is<cancelled>() ? "stopped" : "failed";
  }

  void end(const error& why) {
    if (ended_)
      return;
    note_end(why);
    status_.write(*host_, current_status());
    host_->quit();
  }

  void remind() {
    reminder_ = host_->now() + reminder_interval;
    if (stage_ == stage::gathering)
      log::warn("link", "{}", why_gathering());
    if (stage_ == stage::open)
      for (const auto& each : tracker_->results())
        if (!each.absence.empty() && !each.failure &&
            (!nodes_.contains(each.node) || log::enabled(log::level::info)))
          log::warn("link", "round {} waits for node {}: {}", task_.round, each.node, each.absence);
  }

  [[nodiscard]] run_status current_status() const {
    run_status current{state_, task_.round, options_.rounds, failure_};
    if (stage_ == stage::gathering && !ended_)
      current.reason = why_gathering();
    if (stage_ == stage::leaving)
      current.reason = protocol_.ending();
    if (!tracker_ && state_ == "finished" && current.reason.empty())
      current.round = options_.rounds;
    for (const auto& node : invited()) {
      current.nodes.push_back(tracker_ ? tracker_->progress(node)
                                       : node_progress{.node = node, .stage = "idle"});
      current.nodes.back().connected = nodes_.contains(node);
    }
    return current;
  }

  round_protocol& protocol_;
  const link_options& options_;
  const link_folder& folder_;
  int stop_;
  listening_callback listening_;
  transfer_limits limits_;
  error& failure_;
  hub* host_ = nullptr;
  std::unique_ptr<write_queue> disk_;

  stage stage_ = stage::starting;
  std::string state_ = "gathering";
  std::optional<round_tracker> tracker_;
  wire::fl_task task_;
  model_files models_;
  std::map<std::string, connection> nodes_;
  std::map<channel_id, std::string> names_;
  std::map<std::string, inflow> uploads_; ///< For each node of the open phase.
  std::set<std::string> expected_;        ///< Those that should hear of the run's end.

  key_reader keys_{folder_.root()};
  status_writer status_{folder_};
  time_point reminder_;
  time_point leave_by_;
  bool announced_ = false;
  bool ended_ = false;
  bool is_woken_ = false;
};

} // namespace

bool in_link_callback() {
  return calls_back;
}

std::unique_ptr<role> make_link_role(round_protocol& protocol, int stop,
                                     listening_callback listening, const transfer_limits& limits,
                                     error& failure) {
  return std::make_unique<link_role>(protocol, stop, std::move(listening), limits, failure);
}

void serve_link(round_protocol& protocol, int stop, const listening_callback& listening) {
  error failure;
  link_role logic{protocol, stop, listening, {}, failure};
  const broker_options broker{.self = {.kind = peer_kind::link, .id = os::random_number() | 1},
                              .liveness =
                                  std::chrono::ceil<nanoseconds>(protocol.options().liveness)};
  if (const auto thrown = channel::thrown_by([&] { run_broker(logic, broker); }))
    logic.note_crash(thrown);
  if (failure)
    throw error{failure};
}

} // namespace roost::fl
