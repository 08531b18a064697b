#include "runtime/python/binding/values.hpp"
#include "runtime/tasks/result_context.hpp"

#include <array>

namespace roost::python {

namespace {

/// A smaller buffer is copied, so that it neither uses up a mapping nor keeps a large object.
constexpr std::size_t mapped_bytes_min = 256 << 10;

/// A range of a private mapping, which Python may write to.
struct mapped_pages {
  mapped_pages(std::shared_ptr<void> kept, std::span<const std::byte> range)
      : owner{std::move(kept)}, bytes{range} {}
  process_bound<std::shared_ptr<void>> owner;
  std::span<const std::byte> bytes;
};

int show_pages(PyObject* self, Py_buffer* view, int flags) {
  const auto bytes = nb::inst_ptr<mapped_pages>(self)->bytes;
  return PyBuffer_FillInfo(view, self, const_cast<std::byte*>(bytes.data()), std::ssize(bytes), 0,
                           flags);
}

/// A stored object that was opened outside a task's inputs. Its pin needs the session's port.
struct opened_object {
  std::shared_ptr<client_session> session;
  loaded_object stored;
};

struct opened_context : result_context {
  using result_context::result_context;
  std::span<const std::byte> input(object_id id) override {
    return without_gil([&] { return result_context::input(id); });
  }

  std::shared_ptr<opened_object> object;
};

nb::object checked(PyObject* made) {
  if (made == nullptr)
    nb::raise_python_error();
  return nb::steal(made);
}

const char* characters(std::span<const std::byte> bytes) {
  return reinterpret_cast<const char*>(bytes.data());
}

nb::object writable_buffer(value_reader from, std::span<const std::byte> bytes,
                           bool maps_all = false) {
  std::shared_ptr<void> owner;
  if (maps_all || bytes.size() >= mapped_bytes_min) {
    if (const auto* inputs = dynamic_cast<task_inputs*>(from.context()))
      owner = inputs->keep(bytes.data());
    if (const auto* opened = dynamic_cast<opened_context*>(from.context()); opened && !owner)
      owner = opened->object;
  }
  if (!owner)
    return checked(PyByteArray_FromStringAndSize(characters(bytes), std::ssize(bytes)));
  auto pages = nb::inst_alloc(nb::type<mapped_pages>());
  new (nb::inst_ptr<mapped_pages>(pages)) mapped_pages{std::move(owner), bytes};
  nb::inst_mark_ready(pages);
  return pages;
}

/// Valid only while the decoder is.
nb::object passing_view(std::span<const std::byte> bytes) {
  return checked(
      PyMemoryView_FromMemory(const_cast<char*>(characters(bytes)), std::ssize(bytes), PyBUF_READ));
}

nb::object read_sequence(value_reader from, bool is_tuple) {
  const auto items = from.list();
  const auto count = static_cast<Py_ssize_t>(items.size());
  auto sequence = checked(is_tuple ? PyTuple_New(count) : PyList_New(count));
  for (std::size_t i = 0; i < items.size(); ++i)
    PySequence_Fast_ITEMS(sequence.ptr())[i] = read_object(items[i]).release().ptr();
  return sequence;
}

nb::object read_pickle(const map_reader& fields) {
  static imported unpack{"roost._values.pickling", "unpack"};
  nb::list buffers;
  const auto stored = fields.value(1).list();
  const bool maps_all = fields.key(0).text() == pieces_field;
  for (std::size_t i = 0; i < stored.size(); ++i)
    buffers.append(writable_buffer(stored[i], stored[i].bytes(), maps_all));
  return unpack(passing_view(fields.value(0).opaque()), buffers, read_object(fields.value(2)));
}

nb::object read_bare_pickle(nb::handle pickled) {
  static imported loads{"_pickle", "loads"};
  static imported check_versions{"roost._values.library_versions", "raise_if_they_differ"};
  try {
    return loads(pickled);
  } catch (const nb::python_error& fault) {
    check_versions(pickled, fault.value());
    throw;
  }
}

nb::object read_mapping(value_reader from) {
  const auto entries = from.map();
  if (from.kind() == value_kind::record && entries.size() > 0) {
    if (const auto first = entries.key(0).text();
        entries.size() == 3 && (first == pickle_field || first == pieces_field))
      return read_pickle(entries);
    if (entries.key(0).text() == actor_field)
      return read_actor(entries.value(0));
  }
  nb::dict mapping;
  for (std::size_t i = 0; i < entries.size(); ++i)
    mapping[read_object(entries.key(i))] = read_object(entries.value(i));
  return mapping;
}

nb::object read_tensor(value_reader from) {
  static imported from_buffer{"numpy", "frombuffer"};
  const auto tensor = from.tensor();
  nb::list shape;
  for (const auto length : tensor.shape)
    shape.append(length);
  return from_buffer(writable_buffer(from, tensor.bytes), lenient_text(to_string(tensor.type)))
      .attr("reshape")(shape);
}

nb::object read_reference(value_reader from) {
  auto* context = dynamic_cast<session_context*>(from.context());
  if (context == nullptr)
    throw error{invalid_request{{}, "only a client or a task can decode a future"}};
  return make_future(context->session.adopt(from.reference()), nb::str{"future"});
}

} // namespace

void read_opened(client_session& session, opened_value value,
                 const std::function<void(value_reader)>& read) {
  const auto bytes = value.bytes();
  opened_context context{session, value.future ? std::span{value.future->outcome().references}
                                               : std::span<const object_id>{}};
  if (!value.stored.view.bytes().empty())
    context.object = std::make_shared<opened_object>(
        opened_object{session.shared_from_this(), std::move(value.stored)});
  value_decoder decoder{bytes, &context};
  read(decoder.root());
}

nb::object read_object(value_reader from) {
  switch (from.kind()) {
  case value_kind::null:
    return nb::none();
  case value_kind::boolean:
    return nb::bool_(from.boolean());
  case value_kind::integer:
    return nb::int_(from.integer());
  case value_kind::unsigned_integer:
    return nb::int_(from.unsigned_integer());
  case value_kind::floating:
    return nb::float_(from.floating());
  case value_kind::text:
    return lenient_text(from.text());
  case value_kind::bytes:
    return checked(PyBytes_FromStringAndSize(characters(from.bytes()), std::ssize(from.bytes())));
  case value_kind::opaque:
    return read_bare_pickle(passing_view(from.opaque()));
  case value_kind::list:
  case value_kind::tuple:
    return read_sequence(from, from.kind() == value_kind::tuple);
  case value_kind::map:
  case value_kind::record:
    return read_mapping(from);
  case value_kind::tensor:
    return read_tensor(from);
  case value_kind::reference:
    return read_reference(from);
  }
  from.mismatch("a value that Python can read");
}

opened_value open_now(client_session& session, object_id id) {
  return without_gil([&] { return session.open_existing(id); });
}

nb::object value_of(const future_handle& future, deadline until) {
  auto& session = future->session();
  nb::object value;
  const auto read = [&](value_reader from) { value = read_object(from); };
  read_opened(session,
              future->outcome().stored_bytes == 0 ? session.open(future, until)
                                                  : interruptibly([future, until] {
                                                      return future->session().open(future, until);
                                                    }),
              std::ref(read));
  return value;
}

ROOST_BINDING(module) {
  static std::array<PyType_Slot, 2> slots{
      {{Py_bf_getbuffer, reinterpret_cast<void*>(&show_pages)}, {0, nullptr}}};
  [[maybe_unused]] const nb::class_<mapped_pages> pages{module, "MappedPages",
                                                        nb::type_slots(slots.data())};
}

} // namespace roost::python
