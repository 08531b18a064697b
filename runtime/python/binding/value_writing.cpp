#include "messages/wire/limits.hpp"
#include "runtime/python/binding/values.hpp"

#include <fmt/format.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace roost::python {

namespace {

constexpr Py_ssize_t simple_items_max = 16;
constexpr int plain_objects_max = 256;

bool is_scalar(PyObject* object) {
  int overflow = 0;
  if (PyLong_CheckExact(object)) {
    PyLong_AsLongLongAndOverflow(object, &overflow);
    return overflow == 0;
  }
  return object == Py_None || PyBool_Check(object) || PyFloat_CheckExact(object) ||
         PyBytes_CheckExact(object) || (PyUnicode_CheckExact(object) && PyUnicode_IS_ASCII(object));
}

std::span<PyObject*> items_of(PyObject* sequence) {
  return {PySequence_Fast_ITEMS(sequence),
          static_cast<std::size_t>(PySequence_Fast_GET_SIZE(sequence))};
}

/// False for anything but a plain tuple, list or dict of at most so many items.
template <class Test>
bool all_items(PyObject* object, Py_ssize_t count_max, const Test& holds) {
  if (PyTuple_CheckExact(object) || PyList_CheckExact(object))
    return PySequence_Fast_GET_SIZE(object) <= count_max &&
           std::ranges::all_of(items_of(object), holds);
  if (!PyDict_CheckExact(object) || PyDict_GET_SIZE(object) > count_max)
    return false;
  PyObject* key = nullptr;
  PyObject* value = nullptr;
  for (Py_ssize_t at = 0; PyDict_Next(object, &at, &key, &value) != 0;)
    if (!holds(key) || !holds(value))
      return false;
  return true;
}

/// Whether the standard pickler will do, which starts many times faster than cloudpickle's.
bool is_plain(PyObject* object, int& objects_left) {
  return --objects_left >= 0 && (is_scalar(object) || PyUnicode_CheckExact(object) ||
                                 all_items(object, objects_left, [&](PyObject* item) {
                                   return is_plain(item, objects_left);
                                 }));
}

std::span<const std::byte> bytes_of(nb::handle object) {
  if (PyBytes_Check(object.ptr()))
    return std::as_bytes(std::span{PyBytes_AS_STRING(object.ptr()),
                                   static_cast<std::size_t>(PyBytes_GET_SIZE(object.ptr()))});
  const auto* view = PyMemoryView_GET_BUFFER(object.ptr());
  return {static_cast<const std::byte*>(view->buf), static_cast<std::size_t>(view->len)};
}

} // namespace

nb::object outgoing_value::pack(nb::handle object, const char* where) const {
  static imported dumps{"_pickle", "dumps"};
  static imported pack_any{"roost._values.pickling", "pack"};
  const auto is_leaf = [&](PyObject* item) {
    return is_scalar(item) || (mode_ == futures_as::values && is_future(item));
  };
  if (is_leaf(object.ptr()) || all_items(object.ptr(), simple_items_max, is_leaf))
    return nb::none();
  if (int objects_left = plain_objects_max; is_plain(object.ptr(), objects_left))
    return dumps(object, 5);
  return pack_any(object, mode_ == futures_as::values, where);
}

void outgoing_value::write(value_writer to, nb::handle object, const char* where) {
  write_packed(to, object, pack(object, where));
}

void outgoing_value::write_packed(value_writer to, nb::handle object, nb::handle packed) {
  if (packed.is_none())
    return write_simple(to, object);
  borrowed_.push_back(nb::borrow(packed));
  if (PyBytes_Check(packed.ptr()))
    return to.opaque(bytes_of(packed));
  const auto parts = items_of(packed.ptr());
  const auto fields = to.record(3);
  fields.field(0, parts[3] == Py_True ? pieces_field : pickle_field).opaque(bytes_of(parts[0]));
  const auto buffers = items_of(parts[1]);
  const auto buffers_to = fields.field(1, "buffers").list(buffers.size());
  for (std::size_t i = 0; i < buffers.size(); ++i)
    buffers_to[i].bytes(bytes_of(buffers[i]));
  const auto attached = items_of(parts[2]);
  const auto attached_to = fields.field(2, "attached").list(attached.size());
  for (std::size_t i = 0; i < attached.size(); ++i)
    write_attachment(attached_to[i], attached[i]);
}

/// A future, a tuple of one future whose value is meant, or an actor's handle.
void outgoing_value::write_attachment(value_writer to, nb::handle attached) {
  if (PyTuple_Check(attached.ptr()))
    to.input(name(items_of(attached.ptr())[0]));
  else if (is_future(attached))
    to.reference(name(attached));
  else
    write_actor(to.record(1).field(0, actor_field), attached, session_);
}

object_id outgoing_value::name(nb::handle future) {
  const auto& state = futures.emplace_back(state_of(future));
  if (&state->session() != &session_)
    throw error{invalid_request{{},
                                "the future " + to_string(state->id()) +
                                    " belongs to another client; send its result"}};
  return state->id();
}

void outgoing_value::write_simple(value_writer to, nb::handle object) {
  auto* const raw = object.ptr();
  if (raw == Py_None) {
    to.null();
  } else if (PyLong_CheckExact(raw)) {
    to.integer(PyLong_AsLongLong(raw));
  } else if (PyTuple_CheckExact(raw) || PyList_CheckExact(raw)) {
    const auto items = items_of(raw);
    const auto places = PyTuple_CheckExact(raw) ? to.tuple(items.size()) : to.list(items.size());
    for (std::size_t i = 0; i < items.size(); ++i)
      write_simple(places[i], items[i]);
  } else if (PyBool_Check(raw)) {
    to.boolean(raw == Py_True);
  } else if (PyFloat_CheckExact(raw)) {
    to.floating(PyFloat_AS_DOUBLE(raw));
  } else if (PyUnicode_CheckExact(raw)) {
    borrowed_.push_back(nb::borrow(object));
    to.text({static_cast<const char*>(PyUnicode_DATA(raw)),
             static_cast<std::size_t>(PyUnicode_GET_LENGTH(raw))});
  } else if (PyBytes_CheckExact(raw)) {
    borrowed_.push_back(nb::borrow(object));
    to.bytes(bytes_of(object));
  } else if (PyDict_CheckExact(raw)) {
    const auto places = to.map(static_cast<std::size_t>(PyDict_GET_SIZE(raw)));
    std::size_t index = 0;
    for (const auto [key, value] : nb::borrow<nb::dict>(object)) {
      write_simple(places.key(index), key);
      write_simple(places.value(index++), value);
    }
  } else {
    to.input(name(object));
  }
}

future_handle store(client_session& session, std::unique_ptr<outgoing_value>& value, put_by who) {
  future_handle stored;
  if (value->encoder.size() <= wire::inline_bytes_max) {
    stored = session.put(value->encoder);
  } else {
    try {
      stored = interruptibly([to = session.shared_from_this(), encoder = &value->encoder, who] {
        return to->put(*encoder, who);
      });
    } catch (const nb::python_error&) {
      // The thread that was left behind still reads it.
      [[maybe_unused]] const auto* abandoned = value.release();
      throw;
    }
  }
  if (stored->outcome().error)
    throw error{stored->outcome().error};
  return stored;
}

std::string digest(const value_encoder& value) {
  XXH3_state_t state;
  XXH3_128bits_reset(&state);
  for (const auto piece : value.pieces())
    XXH3_128bits_update(&state, piece.data(), piece.size());
  const auto hash = XXH3_128bits_digest(&state);
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

} // namespace roost::python
