#include "tests/simulation/generator_workload.hpp"

namespace roost::simulation {

using namespace std::chrono_literals;

void generator_workload::start(std::size_t count) {
  unfinished_ = count;
  for (std::size_t index = 0; index < count; ++index)
    time_.after(time_.up_to(300ms),
                [this, index] { submit("yield " + std::to_string(index), {}); });
}

void generator_workload::submit(std::string arguments, std::vector<task_id> inputs) {
  arguments_.push_back(arguments);
  send_(wire::submit{
      .spec = {.function = "generator"},
      .calls = {{{client, arguments_.size()}, std::move(arguments), std::move(inputs)}}});
}

void generator_workload::receive(const wire::message& message) {
  const auto* finished = std::get_if<wire::finished>(&message);
  if (finished == nullptr || finished->id.origin != client)
    return;
  require(outcomes_.emplace(finished->id, finished->outcome.error).second,
          "a generator has two outcomes");
  --unfinished_;
  const auto& yielded = finished->outcome.references;
  if (yielded.empty())
    return;
  require(yielded.size() == items, "a generator has lost an item");
  send_(wire::acquire{yielded});
  const auto generator = std::stoull(arguments_.at(finished->id.number - 1).substr(6));
  for (std::uint64_t number = 1; number <= items; ++number) {
    ++unfinished_;
    acquired_.push_back(yielded[number - 1]);
    time_.after(time_.up_to(400ms),
                [this, item = acquired_.back(), value = value_of(generator, number)] {
                  submit("read " + std::to_string(value), {item});
                });
  }
}

void generator_workload::check(bool hosts_were_lost) const {
  for (const auto& [id, failure] : outcomes_) {
    const auto cause = failure ? failure.root_cause() : error{};
    require(!cause || (cause.is<worker_crashed>() && shared.blows > 0) ||
                (cause.is<host_lost>() && hosts_were_lost),
            "a generator or its reader got " + failure.message());
  }
}

void generator_workload::release_all() {
  for (const auto& [id, failure] : outcomes_)
    acquired_.push_back(id);
  send_(wire::release{std::exchange(acquired_, {})});
}

} // namespace roost::simulation
