#include "apps/roost/text/spelling.hpp"

#include "apps/roost/text/text.hpp"
#include "messages/values/edit_distance.hpp"

#include <algorithm>

namespace roost::cli {

std::string folded(std::string_view name) {
  std::string out;
  for (const char each : name)
    if (std::string_view{" \t\n_-"}.find(each) == std::string_view::npos)
      out += static_cast<char>(std::tolower(static_cast<unsigned char>(each)));
  for (std::size_t at = 0; (at = out.find("\xC2\xA0", at)) != std::string::npos;)
    out.erase(at, 2); // A no-break space.
  return out;
}

std::string suggestion(std::string_view wrong, const std::vector<std::string_view>& known) {
  const auto typed = folded(wrong.substr(0, 100));
  auto least = std::min<std::size_t>(2, typed.size() / 2) + 1;
  std::string nearest;
  std::string all;
  for (const auto each : known) {
    const auto right = folded(each.substr(0, 100));
    const bool is_start = typed.size() > 2 && right.starts_with(typed);
    if (const auto cost = is_start && typed != right ? 1 : edit_distance(typed, right);
        cost < least) {
      least = cost;
      nearest = each;
    }
    all.append(all.empty() ? "" : ", ").append(each);
  }
  return nearest.empty() ? "the choices are " + printable(all, 600)
                         : "did you mean '" + printable(nearest) + "'?";
}

} // namespace roost::cli
