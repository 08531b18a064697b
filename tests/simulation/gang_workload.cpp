#include "tests/simulation/gang_workload.hpp"

#include <algorithm>

namespace roost::simulation {

using namespace std::chrono_literals;

void gang_workload::start(std::size_t count) {
  gangs_.resize(count);
  for (std::size_t index = 0; index < count; ++index) {
    auto& added = gangs_[index];
    added.size = static_cast<std::uint32_t>(1 + time_.below(4));
    added.members = {.spec = {.function = "member", .retries = 1, .gang = {.size = added.size}},
                     .does = time_.one_in(5) ? conduct::throws : conduct::returns,
                     .takes = time_.up_to(50ms)};
    if (time_.one_in(2)) // It is elastic.
      added.members.spec.gang.size_max =
          added.size + static_cast<std::uint32_t>(1 + time_.below(3));
    time_.after(time_.up_to(400ms), [this, index] {
      send_(
          wire::submit{.spec = gangs_[index].members.spec,
                       .calls = {{.id = {client, index + 1}, .arguments = std::to_string(index)}}});
    });
  }
}

void gang_workload::receive(const wire::message& message) {
  if (const auto* finished = std::get_if<wire::finished>(&message))
    require(!std::exchange(gangs_.at(finished->id.number - 1).members.outcome, *finished),
            "a gang has two outcomes");
}

peer_id gang_workload::joins(const wire::assignment& member) {
  ++at(member).joined[member.attempt];
  return ++last_client_;
}

void gang_workload::starts(const wire::assignment& member, const wire::joined& roster) {
  auto& its = at(member);
  const auto size = static_cast<std::uint32_t>(roster.addresses.size());
  const auto& wanted = its.members.spec.gang;
  require(!roster.error && its.joined[member.attempt] == size, "a gang has started in part");
  require(size >= wanted.size && size <= std::max(wanted.size, wanted.size_max),
          "a gang has a size outside its range");
  if (member.attempt == its.joined.rbegin()->first)
    its.size = size;
}

bool gang_workload::finished() const {
  return std::ranges::all_of(gangs_, [](const auto& x) { return x.members.outcome.has_value(); });
}

void gang_workload::check(bool hosts_were_lost) const {
  for (const auto& [members, size, joined] : gangs_) {
    const auto outcome = members.outcome.value_or(wire::finished{}).outcome;
    const auto* failed = outcome.error.get_if<gang_failed>();
    if (failed == nullptr)
      require(members.does == conduct::returns && outcome.references.size() == size,
              "a gang has the wrong outcome");
    else
      require((failed->cause.is<task_failed>() && members.does == conduct::throws) ||
                  (failed->cause.is<worker_crashed>() && members.blows > 0) ||
                  (failed->cause.is<host_lost>() && hosts_were_lost),
              "a gang got " + outcome.error.message());
  }
}

void gang_workload::release_all() {
  for (std::uint64_t number = 1; number <= gangs_.size(); ++number)
    send_(wire::release{{{client, number}}});
}

} // namespace roost::simulation
