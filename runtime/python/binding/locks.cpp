// What locks, semaphores, queues, events, variables and datasets ask of the scheduler.

#include "runtime/python/binding/binding.hpp"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

namespace roost::python {

ROOST_BINDING(module) {
  module.def("claim_lock", [](connection& link, const std::vector<std::string>& names,
                              std::uint32_t capacity, std::uint32_t needed, bool has_timeout) {
    return make_future(link.session()->claim_lock({.name = names.at(0),
                                                   .capacity = capacity,
                                                   .others = {names.begin() + 1, names.end()},
                                                   .needed = needed,
                                                   .has_timeout = has_timeout}),
                       nb::str{"lock"});
  });
  module.def("bind_lock", [](nb::handle claim) {
    const auto state = state_of(claim);
    without_gil([&] { state->session().waits().bind_claim(state->id()); });
  });
  module.def("lock_status", [](connection& link, const std::string& name) {
    wire::lock_status status;
    with_signals([&, session = link.session()] {
      status = session->ask<wire::lock_status>(wire::ask_lock{.name = name}, {});
    });
    return nb::make_tuple(status.claims, status.holders, status.capacity,
                          seconds{std::chrono::nanoseconds{status.held_ns}}.count());
  });

  using action = wire::queue_action;
  nb::enum_<action>{module, "QueueAction"}
      .value("APPEND", action::append)
      .value("REPLACE", action::replace)
      .value("CREATE", action::create)
      .value("READ", action::read)
      .value("TAKE", action::take)
      .value("TAKE_LIST", action::take_list)
      .value("CLEAR", action::clear)
      .value("LIMIT", action::limit)
      .value("SIZE", action::size)
      .value("NAMES", action::names);
  module.def(
      "ask_queue",
      [](connection& link, const nb::str& kind, std::string name, action what, nb::handle item,
         std::uint32_t count) {
        return make_future(
            link.session()->ask_queue({.queue = {kind.c_str(), std::move(name)},
                                       .action = what,
                                       .item = item.is_none() ? object_id{} : state_of(item)->id(),
                                       .count = count}),
            kind);
      },
      nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg());
  module.def("withdraw", [](nb::handle request, bool gives_back) {
    const auto state = state_of(request);
    state->session().send(wire::withdraw{state->id(), gives_back});
  });
}

} // namespace roost::python
