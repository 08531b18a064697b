#pragma once

#include "messages/wire/limits.hpp"

namespace roost::scheduler {

/// Calls `take` with the id of each object that the run has left in its nanny's store.
template <class Take>
void for_each_stored(const wire::report& result, const Take& take) {
  if (result.outcome.stored_bytes > 0)
    take(result.id);
  for (std::size_t i = 0; i < result.outputs.size(); ++i)
    if (result.outputs[i].stored_bytes > 0)
      take(wire::output_id(result.id, i));
}

} // namespace roost::scheduler
