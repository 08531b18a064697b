#include "messages/wire/packed_inputs.hpp"

#include <algorithm>

namespace roost::wire {

bool is_packable(std::string_view value) {
  constexpr std::size_t bytes_max = 256;
  return !value.empty() && value.size() <= bytes_max && value.size() % 8 == 0;
}

packed_inputs pack(std::vector<std::pair<object_id, std::string_view>> inputs) {
  const auto id_of = [](const auto& each) { return each.first; };
  if (!std::ranges::is_sorted(inputs, {}, id_of))
    std::ranges::sort(inputs, {}, id_of);
  packed_inputs out;
  out.ids.reserve(inputs.size());
  out.ends.reserve(inputs.size());
  std::uint32_t end = 0;
  for (const auto& [id, value] : inputs) {
    out.ids.push_back(id);
    out.ends.push_back(end += static_cast<std::uint32_t>(value.size()));
  }
  out.values.reserve(end);
  for (const auto& [id, value] : inputs)
    out.values += value;
  return out;
}

std::optional<std::string_view> packed_reader::find(object_id id) {
  if (pack_ == nullptr)
    return std::nullopt;
  const auto& [ids, ends, values] = *pack_;
  const std::size_t at = next_ < ids.size() && ids[next_] == id
                             ? next_
                             : std::ranges::lower_bound(ids, id) - ids.begin();
  if (at >= std::min(ids.size(), ends.size()) || ids[at] != id)
    return std::nullopt;
  next_ = at + 1;
  const auto begin = at == 0 ? 0 : ends[at - 1];
  if (begin > ends[at] || ends[at] > values.size())
    return std::nullopt;
  return std::string_view{values}.substr(begin, ends[at] - begin);
}

} // namespace roost::wire
