#pragma once

#include "runtime/python/binding/values.hpp"

namespace roost::python {

/// The running task's time as a member of its gang. Make and destroy it with the GIL.
class gang_scope {
public:
  /// Joins the gang and sets its environment variables. Load the function only after this, since a
  /// module may read them as it is imported.
  explicit gang_scope(bool worker_is_fresh);
  gang_scope(const gang_scope&) = delete;
  gang_scope& operator=(const gang_scope&) = delete;
  ~gang_scope();

  /// The function with its `Member` as the first argument.
  [[nodiscard]] nb::object bind(nb::handle function, value_reader arguments) const;

private:
  nb::object member_;
  std::vector<object_id> partitions_;
};

} // namespace roost::python
