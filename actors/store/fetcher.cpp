#include "actors/store/fetcher.hpp"

#include <fmt/format.h>

namespace roost::store {

fetcher::fetcher(hub& host, storage& files, const store_options& options, outcomes report)
    : host_{host}, files_{files}, report_{std::move(report)}, routes_{host, options.key},
      planner_{options.self, options.site,
               [this](const wire::holder& holder) { return routes_.to(holder); }} {}

void fetcher::want(wire::source source) {
  const object_id id = source.id;
  const auto size = source.size;
  planner_.want(std::move(source));
  if (fetches_.contains(id))
    return;
  const auto serial = ++last_serial_;
  const room_id room = files_.ask(size, [this, id, serial](const error& failure) {
    if (survivor(id, serial, failure) != nullptr)
      planner_.begin(id);
  });
  fetches_[id] = {.serial = serial, .room = room, .size = size};
}

void fetcher::cancel(object_id id) {
  planner_.end(id);
  if (const auto ended = fetches_.extract(id))
    files_.release(ended.mapped().room);
}

void fetcher::closed(channel_id channel) {
  if (routes_.closed(channel))
    planner_.closed(channel);
}

void fetcher::gone(peer_id peer) {
  routes_.gone(peer);
  planner_.gone(peer);
}

void fetcher::receive(channel_id channel, const wire::chunk& message,
                      std::span<const std::byte> payload) {
  using action = transfer_planner::verdict::action;
  const auto verdict = planner_.chunk(channel, message, payload.size());
  if (verdict.what == action::ignore)
    return;
  const object_id id = verdict.id;
  const fetch wanted = fetches_.at(id);

  if (verdict.what == action::open) {
    os::descriptor file = open_shared(message.shared, message.inode, wanted.size);
    if (!file)
      return planner_.cannot_open(id);
    return files_.fill(wanted.room, std::move(file), [this, id, wanted](const error& failure) {
      if (survivor(id, wanted.serial, failure) != nullptr)
        complete(id);
    });
  }
  received_bytes_ += payload.size();
  files_.write(
      wanted.room, message.offset, payload,
      [this, id, wanted, holder = message.from, bytes = payload.size()](const error& failure) {
        planner_.written(holder, bytes);
        fetch* running = survivor(id, wanted.serial, failure);
        if (running == nullptr)
          return;
        running->written += bytes;
        if (running->written == running->size)
          complete(id);
      });
}

bool fetcher::step() {
  auto effect = planner_.next_effect();
  if (!effect)
    return false;
  if (auto* pull = std::get_if<transfer_planner::send_pull>(&*effect)) {
    host_.send(pull->channel, pull->message);
    return true;
  }
  auto& lost = std::get<transfer_planner::give_up>(*effect);
  const auto text = fmt::format("object {} is not in this store, and none of the {} named as its "
                                "holders delivered it; they are gone or no longer have it",
                                to_string(lost.id), lost.failed.size());
  fail({lost.id, std::move(lost.failed), data_lost{{}, text}});
  return true;
}

fetcher::fetch* fetcher::survivor(object_id id, std::uint64_t serial, const error& failure) {
  const auto found = fetches_.find(id);
  if (found == fetches_.end() || found->second.serial != serial)
    return nullptr;
  if (!failure)
    return &found->second;
  fail({id, {}, failure});
  return nullptr;
}

void fetcher::complete(object_id id) {
  planner_.end(id);
  files_.books().commit(fetches_.extract(id).mapped().room, id);
  report_.arrived(id);
}

void fetcher::fail(const pin_failure& why) {
  cancel(why.id);
  report_.failed(why);
}

} // namespace roost::store
