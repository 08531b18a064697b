#pragma once

// Python objects as Roost's values. Scalars and small flat containers are written as themselves,
// and all else as a pickle, with its large buffers and its futures beside it.

#include "runtime/python/binding/binding.hpp"

namespace roost::python {

/// What becomes of a future that is in nothing but lists, tuples, sets and dicts.
enum class futures_as : bool { futures, values };

/// One value on its way out, with the Python objects that it borrows from.
class outgoing_value {
public:
  outgoing_value(client_session& from, futures_as mode) : session_{from}, mode_{mode} {}

  /// Fills a place of `encoder`. `where` names the object in an error.
  void write(value_writer to, nb::handle object, const char* where);
  /// The same in two steps, for an object that goes into many values.
  [[nodiscard]] nb::object pack(nb::handle object, const char* where) const;
  void write_packed(value_writer to, nb::handle object, nb::handle packed);

  value_encoder encoder;
  /// The futures that it names. Keep them until the scheduler has been told.
  std::vector<future_handle> futures;

private:
  void write_simple(value_writer to, nb::handle object);
  void write_attachment(value_writer to, nb::handle attached);
  object_id name(nb::handle future);

  client_session& session_;
  futures_as mode_;
  std::vector<nb::object> borrowed_;
};

/// Stores the value as an object, or throws why it cannot be. It may take the pointer.
future_handle store(client_session& session, std::unique_ptr<outgoing_value>& value,
                    put_by who = put_by::roost);
/// A hash of the encoded value, in hexadecimal.
std::string digest(const value_encoder& value);

/// Large buffers of stored objects are mapped, and stay valid for as long as Python holds them.
nb::object read_object(value_reader from);
void read_opened(client_session& session, opened_value value,
                 const std::function<void(value_reader)>& read);
/// The value of an object that exists, with no wait that would lend a task's slot.
opened_value open_now(client_session& session, object_id id);
/// Of a future that is done. Throws its error.
nb::object value_of(const future_handle& future, deadline until);

// Actors' handles, which are in actors.cpp.
void write_actor(value_writer to, nb::handle handle, client_session& from);
nb::object read_actor(value_reader from);
std::shared_ptr<actor_link> link_in(nb::handle handle);

/// The first fields of the records that are not read as dicts.
inline constexpr std::string_view pickle_field = "roost.pickle";
inline constexpr std::string_view pieces_field = "roost.pieces"; ///< A pickle of `Pieces`.
inline constexpr std::string_view actor_field = "roost.actor";

} // namespace roost::python
