#include "actors/federation/link/link_role.hpp"

#include "actors/base/log.hpp"
#include "actors/base/overloaded.hpp"
#include "actors/channel/session/reasons.hpp"
#include "actors/federation/link/keys.hpp"
#include "actors/federation/link/run_state.hpp"
#include "actors/federation/storage/outflow.hpp"
#include "actors/os/process.hpp"

#include <algorithm>
#include <set>

namespace roost::fl {

namespace {

thread_local bool calls_back = false;

using namespace std::chrono_literals;
using std::chrono::nanoseconds;

constexpr auto key_check_interval = 1s;
constexpr auto status_interval = 200ms;
constexpr auto reminder_interval = 60s;
/// How long a complete run waits for nodes that have not heard so.
constexpr nanoseconds farewell_max = 10s;

using listening_callback = std::function<void(const std::vector<std::string>&)>;

/// Joins the channels to the tracker of the open phase, and has a helper run the blocking calls of
/// `run_state`.
///
///     gathering --> busy <--> open
///                    '--> leaving
class link_role final : public role {
public:
  link_role(run_state& state, int stop, listening_callback listening)
      : run_state_{state}, options_{state.options()}, folder_{state.folder()}, stop_{stop},
        listening_{std::move(listening)} {}

  [[nodiscard]] const error& failure() const { return failure_; }

  void start(hub& host) override {
    host_ = &host;
    const auto addresses = host.listen_with(run_state_.listen_address(), [this](const auto& name) {
      return find_key(folder_.root(), name);
    });
    run_state_.remember(addresses);
    host.watch(stop_, [this] {
      end(stage_ == stage::leaving ? error{}
                                   : cancelled{{.function = "the link"}, "it was told to stop"});
    });
    invited_ = invited_nodes(folder_.root());
    if (run_state_.resumes())
      expected_.insert(invited_.begin(), invited_.end());
    reminder_ = host.now() + reminder_interval;
    write_status();
    listening_(addresses);
  }

  void opened(channel_id channel, const peer_info& peer) override {
    const auto node = node_of(peer.key_name);
    if (const auto before = nodes_.find(node); before != nodes_.end())
      dismiss(node, before->second.incarnation == peer.id
                        ? channel::lost(peer, "has opened a new channel")
                        : invalid_request{{}, "another process has connected as node " + node});
    nodes_[node] = {.channel = channel, .incarnation = peer.id, .key_name = peer.key_name};
    names_[channel] = node;
    expected_.insert(node);
    key_check_ = host_->now();
    log::info("link", "node.connected name={}", node);
    if (stage_ == stage::open)
      tracker_->connected(node);
    else if (stage_ == stage::leaving)
      say_farewell(node);
    act();
  }

  void received(channel_id channel, wire::message&& message,
                std::span<const std::byte> payload) override {
    const auto node = names_.at(channel);
    const bool open = stage_ == stage::open;
    std::visit(overloaded{[&](const wire::fl_need& need) {
                            if (model_ && need.hash == task_.model_hash)
                              nodes_.at(node).download.start(model_, need.hash, need.offset);
                          },
                          [&](const wire::fl_chunk& chunk) {
                            if (open && tracker_->admit(node, chunk, payload.size()))
                              write_piece(folder_.upload(task_, node, chunk.hash), chunk.offset,
                                          payload);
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
    if (ended_)
      return std::nullopt;
    if (key_check_ <= now || (stage_ == stage::open && tracker_->may_close(now)))
      check_keys();
    if (stage_ == stage::gathering && (run_state_.resumes() || gathered()))
      move_on([] {});
    if (stage_ == stage::open && tracker_->may_close(now))
      close_phase();
    if (stage_ == stage::leaving && (expected_.empty() || leave_by_ <= now))
      end({});
    for (auto& [name, each] : nodes_)
      each.download.pump(*host_, each.channel);
    if (reminder_ <= now)
      remind();
    if (changed_ && status_due_ <= now)
      write_status();
    std::optional<time_point> next = std::min(key_check_, changed_ ? status_due_ : key_check_);
    if (stage_ == stage::open && tracker_->deadline() > now)
      next = earliest(next, tracker_->deadline());
    return next;
  }

  /// Also for what was thrown through the broker.
  void note_end(const error& why) {
    ended_ = true;
    failure_ = why;
    state_ = !why ? "finished" : why.is<cancelled>() ? "stopped" : "failed";
    write_status();
  }

private:
  enum class stage : std::uint8_t { gathering, busy, open, leaving };

  struct connection {
    channel_id channel = 0;
    peer_id incarnation = 0;
    std::string key_name{};
    outflow download{};
  };

  [[nodiscard]] bool gathered() const {
    return nodes_.size() >= options_.min_nodes && invited_.size() >= options_.quorum;
  }

  [[nodiscard]] std::string why_gathering() const {
    return fmt::format("waiting for nodes: {} of {} are connected, and {} of {} invited",
                       nodes_.size(), options_.min_nodes, invited_.size(), options_.quorum);
  }

  void forget(const std::string& node) {
    names_.erase(nodes_.at(node).channel);
    nodes_.erase(node);
    if (tracker_)
      tracker_->disconnected(node);
    changed_ = true;
  }

  void dismiss(const std::string& node, const error& why) {
    host_->close(nodes_.at(node).channel, why);
    forget(node);
  }

  void check_keys() {
    key_check_ = host_->now() + key_check_interval;
    if (auto invited = invited_nodes(folder_.root()); invited != invited_) {
      invited_ = std::move(invited);
      changed_ = true;
    }
    std::vector<std::string> revoked;
    for (const auto& [node, each] : nodes_)
      if (!find_key(folder_.root(), each.key_name))
        revoked.push_back(node);
    for (const auto& node : revoked) {
      dismiss(node, access_denied{{}, "the key of node " + node + " has been revoked"});
      expected_.erase(node);
    }
    if (stage_ != stage::open)
      return;
    for (const auto& node : tracker_->plan().roster)
      if (!std::ranges::binary_search(invited_, node))
        tracker_->revoked(node);
    carry_out();
  }

  void act() {
    changed_ = true;
    if (tracker_)
      carry_out();
  }

  void carry_out() {
    for (auto& effect : tracker_->take_effects())
      std::visit(
          overloaded{[&](const round_tracker::tell& it) { tell(it.node, it.message); },
                     [&](const round_tracker::discard& it) { folder_.discard(task_, it.node); },
                     [&](const round_tracker::commit& it) { commit(it); }},
          effect);
  }

  void tell(const std::string& node, const wire::fl_message& message) {
    if (const auto found = nodes_.find(node); found != nodes_.end())
      host_->send(found->second.channel, wrapped(message));
  }

  void commit(const round_tracker::commit& what) {
    const auto intact = std::make_shared<bool>();
    host_->offload(
        helper::aggregator,
        [this, what, intact] { *intact = run_state_.commit(what.node, what.outcome); },
        [this, node = what.node, intact](const error& thrown) {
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

  void close_phase() {
    if (!task_.evaluate)
      state_ = "aggregating";
    move_on([this, task = task_, results = tracker_->results()] {
      run_state_.close_phase(task, results);
    });
  }

  void move_on(std::function<void()> first) {
    stage_ = stage::busy;
    changed_ = true;
    const auto next = std::make_shared<std::optional<phase_plan>>();
    host_->offload(
        helper::aggregator,
        [this, first = std::move(first), next] {
          calls_back = true;
          first();
          *next = run_state_.open_phase();
        },
        [this, next](const error& thrown) {
          if (thrown)
            end(thrown);
          else if (*next)
            open_phase(std::move(**next));
          else
            begin_leaving();
        });
  }

  void open_phase(phase_plan plan) {
    const auto& task = plan.work.task;
    if (task.model_hash != task_.model_hash) {
      model_ = std::make_shared<mapped_file>(
          folder_.checkpoint(task.evaluate ? task.round : task.round - 1));
      for (auto& [name, each] : nodes_)
        each.download.stop();
    }
    task_ = task;
    std::optional<time_point> deadline;
    if (options_.deadline > 0s)
      deadline = host_->now() + std::chrono::ceil<nanoseconds>(options_.deadline);
    tracker_.emplace(std::move(plan), deadline);
    stage_ = stage::open;
    state_ = task_.evaluate ? "evaluating" : "training";
    reminder_ = host_->now() + reminder_interval;
    for (const auto& [node, each] : nodes_)
      tracker_->connected(node);
    act();
  }

  void begin_leaving() {
    stage_ = stage::leaving;
    state_ = "finished";
    changed_ = true;
    leave_by_ =
        host_->now() + std::min(farewell_max, std::chrono::ceil<nanoseconds>(options_.liveness));
    for (const auto& [node, each] : nodes_)
      say_farewell(node);
  }

  void say_farewell(const std::string& node) {
    nodes_.at(node).download.stop();
    tell(node, wire::fl_order{.duty = wire::fl_duty::leave});
  }

  void end(const error& why) {
    note_end(why);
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

  void write_status() {
    changed_ = false;
    status_due_ = std::chrono::steady_clock::now() + status_interval;
    run_status current{state_, task_.round, options_.rounds, failure_};
    if (stage_ == stage::gathering && !ended_)
      current.reason = why_gathering();
    if (!tracker_ && state_ == "finished")
      current.round = options_.rounds;
    for (const auto& node : invited_) {
      current.nodes.push_back(tracker_ ? tracker_->progress(node)
                                       : node_progress{.node = node, .stage = "idle"});
      current.nodes.back().connected = nodes_.contains(node);
    }
    if (const auto fault = channel::thrown_by([&] { folder_.write_status(current); }))
      log::debug("link", "no status is written: {}", fault.message());
  }

  run_state& run_state_;
  const link_options& options_;
  const link_folder& folder_;
  int stop_;
  listening_callback listening_;
  hub* host_ = nullptr;

  stage stage_ = stage::gathering;
  std::string state_ = "gathering";
  std::optional<round_tracker> tracker_;
  wire::fl_task task_;
  std::shared_ptr<const mapped_file> model_;
  std::map<std::string, connection> nodes_;
  std::map<channel_id, std::string> names_;
  std::vector<std::string> invited_;
  std::set<std::string> expected_; ///< Those that should hear of the run's end.

  time_point key_check_;
  time_point status_due_;
  time_point reminder_;
  time_point leave_by_;
  bool changed_ = false;
  bool ended_ = false;
  error failure_;
};

} // namespace

bool in_link_callback() {
  return calls_back;
}

run_result serve_link(link_options options, int stop, const listening_callback& listening) {
  run_state state{std::move(options)};
  link_role logic{state, stop, listening};
  const broker_options broker{.self = {.kind = peer_kind::link, .id = os::random_number() | 1},
                              .liveness = std::chrono::ceil<nanoseconds>(state.options().liveness)};
  if (const auto thrown = channel::thrown_by([&] { run_broker(logic, broker); }))
    logic.note_end(thrown);
  if (logic.failure())
    throw error{logic.failure()};
  return state.result();
}

} // namespace roost::fl
