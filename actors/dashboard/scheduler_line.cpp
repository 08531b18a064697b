#include "actors/dashboard/scheduler_line.hpp"

#include "actors/os/process.hpp"

namespace roost::dashboard {

namespace {

constexpr auto patience = std::chrono::seconds{5};
/// Bounds the questions that have timed out and still wait for a stuck scheduler's answer.
constexpr std::size_t unanswered_max = 256;

std::uint64_t* request_of(wire::message& message) {
  if (auto* inquiry = std::get_if<wire::inquiry>(&message))
    return &inquiry->request;
  if (auto* findings = std::get_if<wire::findings>(&message))
    return &findings->request;
  if (auto* question = std::get_if<wire::ask_status>(&message))
    return &question->request;
  auto* status = std::get_if<wire::status>(&message);
  return status != nullptr ? &status->request : nullptr;
}

error silence() {
  return scheduler_lost{{}, "the scheduler does not answer"};
}

} // namespace

void scheduler_line::run() {
  run_broker(*this, {.self = {peer_kind::client, os::random_number() | 1U, "dashboard"}});
}

void scheduler_line::start(hub& host) {
  hub_ = &host;
  host.watch(wake_.get(), [this, scheduler = host.adopt(std::move(socket_))] {
    os::clear_event(wake_.get());
    const std::lock_guard held{mutex_};
    for (auto& each : std::exchange(outbox_, {}))
      hub_->send(scheduler, std::move(each));
  });
}

void scheduler_line::received(channel_id /*channel*/, wire::message&& message,
                              std::span<const std::byte> /*payload*/) {
  const std::lock_guard held{mutex_};
  if (const auto* request = request_of(message))
    if (auto asker = unanswered_.extract(*request))
      asker.mapped().set_value(std::move(message));
}

std::vector<wire::message> scheduler_line::ask(std::vector<wire::message> questions) {
  std::vector<std::future<wire::message>> awaited;
  {
    const std::lock_guard held{mutex_};
    if (unanswered_.size() >= unanswered_max)
      throw silence();
    for (auto& each : questions) {
      *request_of(each) = ++last_request_;
      awaited.push_back(unanswered_[last_request_].get_future());
      outbox_.push_back(std::move(each));
    }
  }
  os::signal_event(wake_.get());
  const auto until = std::chrono::steady_clock::now() + patience;
  std::vector<wire::message> answers;
  for (auto& each : awaited) {
    if (each.wait_until(until) != std::future_status::ready)
      throw silence();
    answers.push_back(each.get());
  }
  return answers;
}

} // namespace roost::dashboard
