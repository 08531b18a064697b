#include "actors/federation/rounds/exchange.hpp"

#include "actors/federation/conversions.hpp"
#include "actors/federation/storage/safetensors.hpp"
#include "actors/os/process.hpp"

namespace roost::fl {

namespace {

constexpr std::uint64_t reply_bytes_max = std::uint64_t{16} << 30;
constexpr std::size_t waiting_max = 10'000; ///< For one node.

} // namespace

exchange::exchange(link_options options) : round_protocol{std::move(options)} {
  if (!folder_.read_history().empty())
    refuse("{} holds a run of Roost's own rounds; choose another directory", options_.directory);
  run_.id = os::random_number() | 1; // The app starts from its beginning, and so do its nodes.
  folder_.clear_inboxes();
  make_folder(outbox());
  remove_if(outbox(), [](const auto&) { return true; });
  audit_.write("started",
               {{"run", fmt::format("{:016x}", run_.id)}, {"config", to_json(options_.config)}});
}

std::vector<std::uint32_t> exchange::send(const tensors& contents,
                                          const std::vector<std::pair<std::string, settings>>& to) {
  const auto file = fmt::format("{:x}", os::random_number());
  const auto [hash, bytes] = write_tensors(outbox() / file, contents);
  const std::lock_guard held{mutex_};
  files_.insert(file);
  std::vector<std::uint32_t> ids;
  for (const auto& [node, config] : to) {
    auto& queue = waiting_[node];
    if (queue.size() == waiting_max)
      throw error{limit_exceeded{
          {}, "the messages that wait for node " + node, waiting_max, waiting_max + 1}};
    ids.push_back(++last_id_);
    queue.push_back(
        {{.task = {.run = run_.id, .round = last_id_, .model_hash = hash, .is_message = true},
          .model_bytes = bytes,
          .config = to_wire(config)},
         file});
  }
  os::signal_event(wake_.get());
  return ids;
}

void exchange::withdraw(std::uint32_t id) {
  const std::lock_guard held{mutex_};
  for (auto& [node, queue] : waiting_)
    std::erase_if(queue, [&](const message& each) { return each.work.task.round == id; });
  os::signal_event(wake_.get());
}

std::vector<exchange::reply> exchange::receive(seconds limit) {
  std::unique_lock held{mutex_};
  replied_.wait_for(held, limit, [&] { return !replies_.empty(); });
  return std::exchange(replies_, {});
}

node_set exchange::connected() const {
  const std::lock_guard held{mutex_};
  return connected_;
}

void exchange::note_connection(const std::string& node, bool is_connected) {
  const std::lock_guard held{mutex_};
  if (is_connected)
    connected_.insert(node);
  else
    connected_.erase(node);
}

void exchange::finish() {
  const std::lock_guard held{mutex_};
  is_finished_ = true;
  os::signal_event(wake_.get());
}

std::optional<phase_plan> exchange::open_phase(const node_set& /*connected*/) {
  phase_plan plan{.work = {.task = {run_.id}},
                  .update_bytes_max = reply_bytes_max,
                  .closes = closing::at_any_answer};
  std::unique_lock held{mutex_};
  const bool is_over = is_finished_;
  auto unused = std::exchange(files_, {});
  for (const auto& [node, queue] : waiting_) {
    if (queue.empty() || is_over)
      continue;
    for (const auto& each : queue)
      files_.insert(unused.extract(each.file));
    plan.roster.push_back(node);
    plan.own_work[node] = queue.front().work;
    plan.models[queue.front().work.task.model_hash] = outbox() / queue.front().file;
  }
  held.unlock();
  remove_if(outbox(), [&](const auto& name) { return unused.contains(name); });
  if (is_over) {
    folder_.clear_inboxes();
    audit_.write("finished", settings{});
    return std::nullopt;
  }
  folder_.open_inboxes(plan, plan_);
  for (const auto& [node, work] : plan.own_work)
    if (work.task != plan_.work_of(node).task)
      audit_.write("asked", std::vector{node}, work);
  return plan_ = std::move(plan);
}

void exchange::close_phase(std::vector<node_result> nodes) {
  for (const auto& each : nodes) {
    if (!each.absence.empty() && !each.failure)
      continue;
    const auto& task = plan_.work_of(each.node).task;
    reply made{task.round, each.failure ? tensors{} : folder_.stored_update(task, each.node),
               each.failure};
    if (each.failure)
      audit_.write("received", each.node, wire::fl_outcome{task, each.failure});
    const std::lock_guard held{mutex_};
    if (auto& queue = waiting_[each.node]; !queue.empty() && queue.front().work.task == task) {
      queue.pop_front();
      replies_.push_back(std::move(made));
      replied_.notify_all();
    }
  }
}

bool exchange::commit(const std::string& node, const wire::fl_receipt& answer) {
  if (answer.outcome.task != plan_.work_of(node).task) // It has been withdrawn.
    return false;
  audit_.write("received", node, answer.outcome);
  return folder_.commit(node, answer, nullptr);
}

} // namespace roost::fl
