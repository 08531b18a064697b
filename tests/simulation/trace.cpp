#include "tests/simulation/trace.hpp"

#include "messages/wire/protocol.capnp.h"

#include <capnp/serialize.h>

#include <cstdlib>
#include <iostream>

namespace roost::simulation {

namespace {
const bool is_wanted = std::getenv("ROOST_TRACE") != nullptr; // NOLINT(concurrency-mt-unsafe)
} // namespace

void trace(const timeline& time, peer_id who, std::string_view event) {
  if (is_wanted)
    std::cout << time.now().time_since_epoch().count() / 1000 << "us " << who << ' ' << event
              << '\n';
}

void trace(const timeline& time, peer_id from, peer_id to, const wire::message& message) {
  if (!is_wanted)
    return;
  const auto bytes = wire::encoded(message);
  capnp::FlatArrayMessageReader reader{
      {reinterpret_cast<const capnp::word*>(bytes.data()), bytes.size() / sizeof(capnp::word)}};
  trace(time, from,
        "to " + std::to_string(to) + ' ' + kj::str(reader.getRoot<wire::schema::Message>()).cStr());
}

} // namespace roost::simulation
