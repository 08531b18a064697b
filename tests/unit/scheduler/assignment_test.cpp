#include "actors/scheduler/core.hpp"

#include <gmock/gmock.h>

namespace roost::scheduler {
namespace {

using namespace testing;

/// What a nanny is sent for a task with that many tiny inputs and one that is not tiny.
wire::assignment assignment_with(std::uint64_t tiny_inputs) {
  constexpr peer_id client = 1;
  constexpr peer_id nanny = 2;
  core scheduler{{}};
  scheduler.client_joined(client);
  scheduler.from_nanny(nanny, wire::offer{.name = "a", .slots = 1, .memory = 1 << 30}, {});
  wire::call call{.id = {client, tiny_inputs + 2}};
  for (std::uint64_t number = 1; number <= tiny_inputs + 1; ++number) {
    const std::string value(number == 1 ? 1000 : 40, 'x');
    scheduler.from_client(client, wire::put{{client, number}, {.value = value}}, {});
    call.inputs.push_back({client, number});
  }
  scheduler.from_client(client, wire::submit{.spec = {.function = "f", .cpus = 1}, .calls = {call}},
                        {});
  scheduler.settle({});
  for (const auto& [to, message] : scheduler.out.messages)
    if (const auto* batch = std::get_if<wire::assign>(&message))
      return batch->tasks.at(0);
  ADD_FAILURE() << "nothing was assigned";
  return {};
}

TEST(Assignment, PacksTheTinyInputsOfATaskThatHasMany) {
  const auto many = assignment_with(300);
  EXPECT_THAT(many.inputs, SizeIs(1));
  EXPECT_THAT(many.packed, ElementsAre(Field(&wire::packed_inputs::ids, SizeIs(300))));
  EXPECT_THAT(assignment_with(100).inputs, SizeIs(101));
}

} // namespace
} // namespace roost::scheduler
