// Wire messages. What decodes can be weighed and passed on unchanged.

#include "messages/wire/handshake.hpp"
#include "messages/wire/limits.hpp"
#include "tests/fuzz/harness.hpp"

namespace roost::fuzz {
namespace {

template <class Root>
void pass_on(std::string_view input) {
  Root first;
  if (!wire::decode(input, first))
    return;
  if constexpr (std::same_as<Root, wire::message>)
    require(wire::weight(first) > 0);
  const auto bytes = wire::encoded(first);
  // An id without an origin is not written, so only the second form is sure to last.
  Root second;
  require(wire::decode(bytes, second));
  const auto settled = wire::encoded(second);
  Root third;
  require(wire::decode(settled, third) && wire::encoded(third).size() == settled.size());
}

/// A batch with an empty message of each kind.
template <std::size_t... Kinds>
wire::batch every_kind(std::index_sequence<Kinds...> /*kinds*/) {
  return {{wire::message{std::in_place_index<Kinds>}...}};
}

} // namespace

std::vector<std::string> seeds() {
  auto batch = every_kind(std::make_index_sequence<std::variant_size_v<wire::message::variant>>{});
  const wire::outcome failed{
      .value = "value", .error = cancelled{{}, "why"}, .references = {{1, 2}}};
  batch.messages.emplace_back(wire::finished{.id = {1, 2}, .outcome = failed});
  batch.messages.emplace_back(wire::submit{.spec = {.function = "f", .workers = {"a"}},
                                           .calls = {{{1, 3}, "arguments", {{1, 2}}}}});
  std::vector all{wire::encoded(wire::hello{.name = "a"}), wire::encoded(batch)};
  for (const auto& each : batch.messages)
    all.push_back(wire::encoded(each));
  return all;
}

void examine(std::string_view input) {
  pass_on<wire::message>(input);
  pass_on<wire::batch>(input);
  pass_on<wire::hello>(input);
}

} // namespace roost::fuzz
