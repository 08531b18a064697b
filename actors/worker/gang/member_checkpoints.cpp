#include "actors/worker/gang/member_checkpoints.hpp"

#include <fmt/format.h>

namespace roost {

member_checkpoints::member_checkpoints(client_session& session, task_id member,
                                       const wire::joined& roster, collective& all)
    : session_{session}, member_{member}, roster_{roster} {
  if (roster.checkpoint_directory.empty())
    return;
  const auto& directory = directory_.emplace(roster.checkpoint_directory);
  // One member looks, since hosts may see a shared file system differently for a while.
  auto found = roster.rank == 0
                   ? encode(std::pair{directory.latest_complete(), directory.highest_number()})
                   : "";
  all.broadcast(found, 0);
  std::tie(on_disk_, numbers_used_) = decode<std::pair<checkpoint_name, std::uint64_t>>(found);
}

void member_checkpoints::add(value_encoder& state) {
  if (directory_ && !state.references().empty())
    throw error{invalid_request{
        {},
        "a checkpoint that goes to a directory cannot hold a future or an actor's handle, "
        "which would mean nothing to a new cluster"}};
  flush();
  const auto stored = session_.put(state);
  if (stored->outcome().error)
    throw error{stored->outcome().error};
  session_.announce({stored->id()});
  session_.ask<wire::confirmed>(
      wire::advance{member_, ++count_, stored->id(), directory_.has_value()}, {});
  if (!directory_)
    return;
  const checkpoint_name name{numbers_used_ + count_, roster_.token,
                             static_cast<std::uint32_t>(roster_.addresses.size())};
  writing_ = std::async(std::launch::async, [this, name, stored, number = count_] {
    directory_->write(name, roster_.rank, session_.open_existing(stored->id()).bytes());
    session_.send(wire::advance{member_, number});
  });
}

void member_checkpoints::add_external() {
  session_.send(wire::advance{member_, ++count_});
}

void member_checkpoints::flush() {
  if (writing_.valid())
    writing_.get();
}

std::size_t member_checkpoints::restored_size() const {
  return roster_.restored.empty() ? on_disk_.size : roster_.restored.size();
}

opened_value member_checkpoints::open(std::size_t rank) {
  if (roster_.restored.empty() && directory_)
    return {.copy = directory_->read(on_disk_, static_cast<std::uint32_t>(rank))};
  try {
    return session_.open_existing(roster_.restored.at(rank));
  } catch (const error& failure) {
    if (failure.is<data_lost>()) // Its host was lost just now. The next run gets an earlier
                                 // checkpoint.
      session_.send(wire::regroup{member_});
    throw;
  }
}

opened_value member_checkpoints::restored(std::size_t rank) {
  if (count_ > 0)
    throw error{invalid_request{
        {}, "the restored states are let go at the member's first checkpoint; read them before"}};
  if (rank >= restored_size())
    throw error{
        invalid_request{{},
                        fmt::format("the restored checkpoint has {} states, and none of rank {}",
                                    restored_size(), rank)}};
  auto state = open(rank);
  if (rank > 0 && value_decoder{state.bytes()}.root().is_null())
    return open(0);
  return state;
}

} // namespace roost
