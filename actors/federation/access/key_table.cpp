#include "actors/federation/access/key_table.hpp"

#include <algorithm>

namespace roost::fl {

void key_table::begin_reading() {
  ++begun_;
}

void key_table::replace(issued_keys fresh) {
  issued_ = std::move(fresh);
  ++finished_;
}

std::optional<std::string> key_table::look_up(const std::string& key_name) {
  if (const auto found = issued_.keys.find(key_name); found != issued_.keys.end())
    return found->second;
  if (!is_key_name(key_name))
    return std::nullopt;
  if (const auto seen = std::ranges::find(unknown_, key_name, &unknown_name::name);
      seen == unknown_.end()) {
    if (unknown_.size() == unknown_names_max)
      unknown_.pop_front();
    unknown_.push_back({key_name, begun_ + 1});
  } else if (seen->settled_by <= finished_) {
    return std::nullopt;
  }
  throw error{host_lost{{}, "the link is reading its keys"}};
}

} // namespace roost::fl
