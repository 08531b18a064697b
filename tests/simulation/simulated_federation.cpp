#include "tests/simulation/simulated_federation.hpp"

#include "actors/base/overloaded.hpp"

#include <fmt/core.h>

namespace roost::simulation {

using namespace std::chrono_literals;

namespace {

std::string model_after(std::uint32_t round) {
  return fmt::format("{:032x}", round);
}

std::string update_of(const std::string& node, std::uint32_t round) {
  return fmt::format("{:016x}{:016x}", std::hash<std::string>{}(node), round);
}

} // namespace

void simulated_file::write(const wire::fl_chunk& chunk, bool spoils) {
  require(chunk.offset == so_far.bytes && (chunk.offset == 0 || chunk.hash == so_far.hash),
          "a chunk was written out of place");
  so_far = {chunk.hash, chunk.offset + 1};
  damaged = damaged || spoils;
}

void federated_channel::way::send(wire::fl_message message) {
  send(control_, std::move(message));
}

void federated_channel::way::send_file(const std::string& hash, std::uint64_t offset,
                                       bool commits) {
  for (; offset < simulated_file::whole_bytes; ++offset)
    send(bulk_, wire::fl_chunk{hash, offset});
  if (commits)
    send(bulk_, wire::fl_commit{hash});
}

void federated_channel::way::send(ordered_link& lane, wire::fl_message message) {
  lane.send([this, message = std::move(message)] {
    if (!whole_.cut_)
      receiver.received(message);
  });
}

void federated_channel::cut() {
  if (!std::exchange(cut_, true))
    for (const auto* each : {&up, &down})
      time_.after(time_.up_to(20ms), each->receiver.closed);
}

void simulated_link::start() {
  life_ = {};
  ++incarnation_;
  tracker_.reset();
  for (const auto& [node, channel] : std::exchange(channels_, {}))
    channel->cut();
  for (auto& [node, file] : uploads_)
    if (!receipts_.contains(node)) // It has not been flushed.
      file.so_far.bytes = time_.below(file.so_far.bytes + 1);
  offload([] {}, [this] { open_phase(); });
}

std::uint64_t simulated_link::accept(const std::string& node, federated_channel& channel) {
  channels_[node] = &channel;
  channel.up.receiver = {
      [this, node](const auto& message) { act([&] { received(node, message); }); },
      [this, node, &channel] {
        if (!channels_.contains(node) || channels_.at(node) != &channel)
          return;
        channels_.erase(node);
        if (tracker_)
          tracker_->disconnected(node);
      }};
  act([&] { greet(node); });
  return incarnation_;
}

void simulated_link::greet(const std::string& node) {
  if (tracker_)
    tracker_->connected(node);
  else if (history.size() == 2 * rounds)
    channels_.at(node)->down.send(wire::fl_order{.duty = wire::fl_duty::leave});
}

void simulated_link::open_phase() {
  const auto round = static_cast<std::uint32_t>(history.size() / 2 + 1);
  const bool evaluates = history.size() % 2 == 1;
  fl::phase_plan plan{
      .work = {.task = {1, round, evaluates, model_after(evaluates ? round : round - 1)},
               .model_bytes = simulated_file::whole_bytes},
      .roster = roster_,
      .update_bytes_max = simulated_file::whole_bytes,
      .stored = receipts_};
  for (const auto& [node, file] : uploads_)
    plan.partial[node] = file.so_far;
  if (round <= rounds)
    tracker_.emplace(std::move(plan), std::nullopt);
  for (const auto& [node, channel] : channels_)
    greet(node);
}

void simulated_link::received(const std::string& node, const wire::fl_message& message) {
  if (!tracker_)
    return;
  std::visit(overloaded{[&](const wire::fl_need& need) {
                          if (need.hash == tracker_->plan().work.task.model_hash)
                            channels_.at(node)->down.send_file(need.hash, need.offset, false);
                        },
                        [&](const wire::fl_chunk& chunk) {
                          if (tracker_->admit(node, chunk, 1))
                            uploads_[node].write(chunk, std::exchange(spoils_next_write, false));
                        },
                        [&](const auto& other) {
                          if constexpr (requires { tracker_->on(node, other); })
                            tracker_->on(node, other);
                        }},
             message);
}

void simulated_link::act(const std::function<void()>& event) {
  event();
  if (!tracker_)
    return;
  for (const auto& effect : tracker_->take_effects())
    std::visit([this](const auto& each) { perform(each); }, effect);
  if (!tracker_->may_close(time_.now()))
    return;
  offload(
      [this, results = tracker_->results(), task = tracker_->plan().work.task] {
        for (const auto& each : results)
          require(each.failure ||
                      (receipts_.contains(each.node) &&
                       (task.evaluate || uploads_[each.node].is(update_of(each.node, task.round)))),
                  "a round has closed without an update that it counts");
        history.push_back(results);
        uploads_.clear();
        receipts_.clear();
      },
      [this] { open_phase(); });
  tracker_.reset();
}

/// The link may die before the work, or between that and what follows from it.
void simulated_link::offload(std::function<void()> work, std::function<void()> done) {
  disk_.send(life_.guard(std::move(work)));
  disk_.send(life_.guard([this, done = std::move(done)] { act(done); }));
}

void simulated_link::perform(const fl::round_tracker::tell& what) {
  if (channels_.contains(what.node))
    channels_.at(what.node)->down.send(what.message);
}

void simulated_link::perform(const fl::round_tracker::discard& what) {
  require(!receipts_.contains(what.node), "a stored update was deleted");
  uploads_.erase(what.node);
}

void simulated_link::perform(const fl::round_tracker::commit& what) {
  offload(
      [this, what] {
        if (what.outcome.task.evaluate || uploads_[what.node].is(what.outcome.update_hash))
          require(receipts_.emplace(what.node, what.outcome).second, "an update was stored twice");
      },
      [this, node = what.node] {
        receipts_.contains(node) ? tracker_->stored(node) : tracker_->damaged(node);
      });
}

void simulated_node::start() {
  life_ = {};
  reset();
  model_.so_far.bytes = time_.below(model_.so_far.bytes + 1); // It is never flushed.
  core_.emplace(has_update_file_ || held_.task.evaluate ? held_ : wire::fl_outcome{},
                model_.so_far);
  time_.after(time_.up_to(10ms), life_.guard([this] { dial(); }));
}

void simulated_node::reset() {
  if (!channels_.empty())
    channels_.back().cut();
}

void simulated_node::stall(nanoseconds span) {
  if (!channels_.empty())
    (time_.one_in(2) ? channels_.back().up : channels_.back().down).stall(span);
}

void simulated_node::dial() {
  auto& channel = channels_.emplace_back(time_);
  channel.down.receiver = {[this](const auto& message) { act([&] { received(message); }); },
                           life_.guard([this] {
                             core_->disconnected();
                             time_.after(time_.up_to(10ms), life_.guard([this] { dial(); }));
                           })};
  core_->connected(link_.accept(name_, channel));
}

void simulated_node::received(const wire::fl_message& message) {
  if (const auto* order = std::get_if<wire::fl_order>(&message)) {
    round_ = order->work.task.round;
    core_->on(*order);
  } else if (const auto* need = std::get_if<wire::fl_need>(&message)) {
    core_->on(*need);
  } else if (const auto& chunk = std::get<wire::fl_chunk>(message); core_->admit(chunk, 1)) {
    if (!std::exchange(fails_next_write, false))
      return model_.write(chunk, std::exchange(spoils_next_write, false));
    excuses.insert(round_);
    core_->download_failed(storage_failed{{}, "the disk is full"});
  }
}

void simulated_node::act(const std::function<void()>& event) {
  event();
  for (const auto& effect : core_->take_effects())
    std::visit([this](const auto& each) { perform(each); }, effect);
}

void simulated_node::perform(const fl::node_core::tell& what) {
  channels_.back().up.send(what.message);
}

void simulated_node::perform(const fl::node_core::check_model& what) {
  time_.after(time_.up_to(2ms), life_.guard([this, hash = what.expected.hash] {
    act([&] { core_->model_checked(model_.is(hash)); });
  }));
}

void simulated_node::perform(const fl::node_core::run_job& what) {
  const auto task = what.work.task;
  require(model_.is(task.model_hash), "a job has begun without its model");
  time_.after(time_.up_to(20ms), life_.guard([this, task] {
    wire::fl_outcome outcome{.task = task, .num_examples = 1};
    if (std::exchange(fails_next_job, false)) {
      excuses.insert(task.round);
      outcome.failure = task_failed{{}, "Oops"};
    } else {
      has_update_file_ = !task.evaluate;
      if (!task.evaluate) {
        require(std::exchange(trained_, task.round) < task.round, "a round was trained twice");
        outcome.update_hash = update_of(name_, task.round);
        outcome.update_bytes = simulated_file::whole_bytes;
      }
      held_ = outcome;
    }
    time_.after(time_.up_to(1ms),
                life_.guard([this, outcome] { act([&] { core_->job_ended(outcome); }); }));
  }));
}

void simulated_node::perform(const fl::node_core::upload& what) {
  require(has_update_file_ && what.hash == held_.update_hash, "an update was dropped too soon");
  channels_.back().up.send_file(what.hash, what.offset, true);
}

} // namespace roost::simulation
