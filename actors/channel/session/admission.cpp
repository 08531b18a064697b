#include "actors/channel/session/admission.hpp"

#include "actors/channel/session/reasons.hpp"

#include <algorithm>

namespace roost::channel {

admission::verdict admission::judge(const wire::hello& theirs, time_point now,
                                    const std::string& key_name) {
  if (theirs.expected != 0 && theirs.expected != options_.self.id)
    return {.refusal = lost(options_.self, "that listens there is another process than the one "
                                           "sought, which may have been restarted")};
  if (auto mismatch = check_versions(options_, theirs))
    return {.refusal = std::move(mismatch)};
  const key name{theirs.id, theirs.channel, key_name};
  if (const auto found = open_.find(name); found != open_.end())
    return {.known = found->second};
  // A dialler that never saw its channel open has sent nothing on it, and can begin afresh.
  if (!theirs.resumes)
    return {};
  const auto found = std::find_if(closed_.rbegin(), closed_.rend(),
                                  [&](const auto& each) { return each.name == name; });
  if (found != closed_.rend() && now - found->when <= memory_span)
    return {.refusal = found->reason};
  return {.refusal = lost(options_.self, "no longer knows this channel")};
}

void admission::add(const wire::hello& theirs, channel_id id, const std::string& key_name) {
  const key name{theirs.id, theirs.channel, key_name};
  open_[name] = id;
  names_[id] = name;
}

void admission::remove(channel_id id, const error& reason, time_point now) {
  const auto entry = names_.extract(id);
  if (!entry)
    return;
  open_.erase(entry.mapped());
  closed_.push_back({.name = entry.mapped(), .reason = reason, .when = now});
  while (closed_.size() > remembered_max || now - closed_.front().when > memory_span)
    closed_.pop_front();
}

} // namespace roost::channel
