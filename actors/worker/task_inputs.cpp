#include "actors/worker/task_inputs.hpp"

#include <algorithm>

namespace roost {

task_inputs::task_inputs(client_session& owner, std::vector<wire::input>& inputs)
    : session_context{owner}, inputs_{inputs} {
  std::ranges::sort(inputs, {}, &wire::input::id);
}

std::span<const std::byte> task_inputs::input(object_id id) {
  const auto found = std::ranges::lower_bound(inputs_, id, {}, &wire::input::id);
  if (found == inputs_.end() || found->id != id) {
    if (!fetched_.contains(id)) {
      const auto future = session.adopt(id);
      session.wait(*future, {});
      fetched_.emplace(id, session.open(future, {}));
    }
    return fetched_.at(id).bytes();
  }
  if (found->size == 0)
    return std::as_bytes(std::span{found->value});
  auto& view = mappings_[id];
  if (view.bytes().empty())
    view = map_object({found->path, found->offset, found->size});
  return view.bytes();
}

} // namespace roost
