#include "actors/scheduler/graph/intake.hpp"

namespace roost::scheduler {

intake::account intake::account_of(peer_id client) const {
  const auto found = accounts_.find(client);
  return found == accounts_.end() ? account{} : found->second;
}

error intake::refusal(peer_id client) const {
  const auto bytes = account_of(client).bytes;
  if (bytes <= 2 * bytes_max_)
    return {};
  return limit_exceeded{{}, "the bytes of one client's unfinished tasks", 2 * bytes_max_, bytes};
}

void intake::add(task& submitted) {
  if (!submitted.unfinished() || submitted.intake_bytes > 0)
    return;
  submitted.intake_bytes = static_cast<std::uint32_t>(bytes_each + submitted.arguments.size() +
                                                      submitted.uses.size() * sizeof(object_id));
  auto& its = accounts_[submitted.id.origin];
  ++its.tasks;
  its.bytes += submitted.intake_bytes;
}

void intake::remove(task& finished) {
  if (finished.intake_bytes == 0)
    return;
  const auto its = accounts_.find(finished.id.origin);
  its->second.bytes -= std::exchange(finished.intake_bytes, 0);
  if (--its->second.tasks == 0)
    accounts_.erase(its);
}

wire::room intake::room_for(peer_id client, const wire::ask_room& question) const {
  const auto [tasks, bytes] = account_of(client);
  return {question.request, bytes >= bytes_max_, tasks, bytes, bytes_max_};
}

} // namespace roost::scheduler
