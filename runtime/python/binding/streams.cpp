// Both ends of a task's stream. roost/streams.py wraps the reading one.

#include "runtime/python/binding/streams.hpp"

#include "actors/client/stream.hpp"
#include "actors/worker/executor.hpp"
#include "messages/wire/limits.hpp"
#include "runtime/python/binding/calls.hpp"
#include "runtime/tasks/waiting.hpp"

#include <fmt/format.h>
#include <nanobind/stl/string.h>

namespace roost::python {

namespace {

struct python_stream {
  python_stream(std::unique_ptr<stream_reader> its_reader, nb::str name)
      : reader{std::move(its_reader)}, label{std::move(name)} {}

  process_bound<std::unique_ptr<stream_reader>> reader;
  nb::str label;
};

python_stream* submit_stream(connection& link, sent_function& function, const task_options& options,
                             const nb::tuple& args, const nb::dict& kwargs) {
  const auto spec = spec_of(link, function, options);
  call_writer arguments{*link.session(), kwargs};
  auto one = prepare_call(link, function, arguments, args);
  auto reader = std::make_unique<stream_reader>(one.future);
  submit_paced(*link.session(), spec, {std::move(one.call)}, {&one.future, 1});
  return new python_stream{std::move(reader), function.label};
}

nb::object next_item(python_stream& stream, nb::handle limit) {
  auto& reader = *stream.reader.get();
  const auto until = deadline_from(limit);
  std::optional<future_handle> item;
  with_signals([&] { item = reader.next(until); });
  if (!item)
    throw interruptibly([task = reader.task(), waited = seconds{nb::cast<double>(limit)}] {
      return timed_out(*task, waited);
    });
  return *item ? make_future(std::move(*item), stream.label) : nb::none();
}

/// Empty after the last.
nb::object next_of(nb::handle generator) {
  auto item = nb::steal(PyIter_Next(generator.ptr()));
  if (PyErr_Occurred() != nullptr)
    nb::raise_python_error();
  return item;
}

/// Gives the last of the items that an earlier run has yielded too.
nb::object repeat_items(nb::handle generator, std::uint64_t count) {
  nb::object item;
  for (std::uint64_t made = 0; made < count; ++made) {
    item.reset();
    item = next_of(generator);
    if (!item.is_valid())
      throw error{data_lost{
          {},
          fmt::format("its generator was run again and ended after {} items, though it had "
                      "yielded {} before; it must yield the same items each time",
                      made, count)}};
  }
  return item;
}

} // namespace

nb::object run_generator(client_session& session, nb::handle generator) {
  const auto task = this_worker()->current();
  if (task.item > 0)
    return repeat_items(generator, task.item);
  auto stream = without_gil([&] { return stream_writer{session, task.id, task.attempt}; });
  if (!stream.has_reader())
    throw error{serialization_failed{
        {},
        "the result",
        "",
        "it is a generator; return a list, or for a stream call Client.submit with a function that "
        "has `yield` or `yield from` in its own body, outside any decorator"}};
  repeat_items(generator, stream.count());
  while (stream.has_reader()) {
    const auto item = next_of(generator);
    if (!item.is_valid())
      return nb::none();
    outgoing_value value{session, futures_as::futures};
    value.write(value.encoder.root(), item, "the result");
    without_gil([&] { stream.write(value.encoder); });
  }
  throw error{cancelled{{}, "nobody reads its stream any more"}};
}

ROOST_BINDING(module) {
  nb::class_<python_stream>{module, "Stream"}
      .def_prop_ro("id", [](python_stream& x) { return to_string(x.reader.get()->task()->id()); })
      .def("next", &next_item, nb::arg("timeout").none())
      .def("cancel", [](python_stream& x) { x.reader.get()->cancel(); });
  module.def("submit_stream", &submit_stream, nb::rv_policy::take_ownership);
  module.attr("unread_bytes_max") = wire::unread_bytes_max;
}

} // namespace roost::python
