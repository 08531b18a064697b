#include "actors/channel/loop/helpers.hpp"

#include "actors/base/log.hpp"
#include "actors/channel/session/reasons.hpp"

#include <caf/typed_event_based_actor.hpp>

#include <array>
#include <system_error>

namespace roost::channel {

namespace {

const char* helper_name(helper who) {
  static constexpr std::array names{"disk writer",   "launcher",   "printer",    "journal writer",
                                    "output writer", "log reader", "aggregator", "app runner",
                                    "stack reader",  "GPU reader"};
  return names.at(static_cast<std::size_t>(who));
}

class helper_actor final : public helper_handle::base {
public:
  helper_actor(caf::actor_config& config, helper who) : helper_handle::base{config}, who_{who} {}

  const char* name() const override { return helper_name(who_); }

  behavior_type make_behavior() override {
    caf_versions::drop_other_messages(*this);
    caf_versions::ignore_errors(*this);
    return {[this](const blocking_work& work) { return run(*work.run); }};
  }

private:
  work_done run(std::function<void()>& work) {
    bool is_fault = false;
    const auto thrown = thrown_by([&] {
      try {
        std::exchange(work, nullptr)(); // Frees its captures before its `done` is called.
      } catch (const error&) {
        throw;
      } catch (const std::system_error&) {
        throw;
      } catch (...) {
        is_fault = true;
        throw;
      }
    });
    if (is_fault)
      quit(caf::sec::runtime_error);
    return {who_, thrown, is_fault};
  }

  helper who_;
};

} // namespace

std::size_t helper_threads(peer_kind kind) {
  switch (kind) {
  case peer_kind::nanny: // The disk writer, the launcher, the stack reader and the GPU reader.
    return 4;
  case peer_kind::scheduler: // The journal writer, the output writer and the log reader.
    return 3;
  case peer_kind::client: // The disk writer and the printer.
  case peer_kind::link:   // The disk writer and the aggregator.
  case peer_kind::node:   // The disk writer and the app runner.
    return 2;
  default:
    return 1;
  }
}

void helper_supervisor::offload(helper who, std::function<void()> work,
                                std::function<void(const error&)> done) {
  const auto now = std::chrono::steady_clock::now();
  if (children_.try_emplace(who).second)
    carry_out(engine_.add(static_cast<child_id>(who), restart_type::permanent, now));
  auto& its = children_.at(who);
  if (its.jobs.empty())
    its.busy_since = now;
  its.jobs.push_back(
      {{who, std::make_shared<std::function<void()>>(std::move(work))}, std::move(done)});
  if (!its.fault)
    caf_versions::send(parent_, its.handle, its.jobs.back().work);
}

void helper_supervisor::answered(const work_done& answer) {
  auto& its = children_.at(answer.who);
  const auto done = std::move(its.jobs.front().done);
  its.jobs.pop_front();
  its.busy_since = std::chrono::steady_clock::now();
  if (answer.is_fault)
    its.fault = answer.thrown;
  if (done)
    done(answer.thrown);
}

void helper_supervisor::died(const caf::actor_addr& address) {
  for (auto& [who, each] : children_) {
    if (each.handle.address() != address)
      continue;
    const auto fault = each.fault;
    log::warn(parent_.name(), "helper.died: the {}: {}", helper_name(who), fault.message());
    if (!is_ending_)
      carry_out(engine_.exited(static_cast<child_id>(who), exit_kind::abnormal,
                               std::chrono::steady_clock::now()));
    if (is_ending_ || !engine_.supervising())
      start(who); // For the work that is left.
    if (!is_ending_ && !engine_.supervising())
      throw error{actor_died{{.function = helper_name(who)}, fault}};
    return;
  }
}

void helper_supervisor::carry_out(const supervisor_effects& orders) {
  for (const auto& order : orders)
    if (const auto* wanted = std::get_if<start_child>(&order)) {
      start(static_cast<helper>(wanted->child));
      carry_out(engine_.started(wanted->child, std::chrono::steady_clock::now()));
    }
}

void helper_supervisor::start(helper who) {
  auto& its = children_.at(who);
  its.handle = helper_handle{parent_.system().spawn<helper_actor>(who)};
  its.fault = {};
  caf_versions::monitor(parent_, its.handle);
  for (const auto& each : its.jobs)
    caf_versions::send(parent_, its.handle, each.work);
}

std::vector<wire::helper_status> helper_supervisor::status() const {
  const auto now = std::chrono::steady_clock::now();
  std::vector<wire::helper_status> all;
  all.reserve(children_.size());
  for (const auto& [who, each] : children_) {
    const auto busy = each.jobs.empty() ? 0 : (now - each.busy_since) / std::chrono::seconds{1};
    all.push_back({helper_name(who), static_cast<std::uint32_t>(each.jobs.size()),
                   static_cast<std::uint32_t>(busy), engine_.restarts(static_cast<child_id>(who))});
  }
  return all;
}

void helper_supervisor::begin_ending() {
  is_ending_ = true;
  for (auto& [who, each] : children_)
    for (auto& left : each.jobs)
      left.done = nullptr;
}

bool helper_supervisor::is_idle() const {
  return std::ranges::all_of(
      children_, [](const auto& each) { return each.second.jobs.empty() && !each.second.fault; });
}

void helper_supervisor::stop() {
  for (const auto& [who, each] : std::exchange(children_, {})) {
    caf_versions::demonitor(parent_, each.handle);
    caf::anon_send_exit(each.handle, caf::exit_reason::kill);
  }
}

} // namespace roost::channel
