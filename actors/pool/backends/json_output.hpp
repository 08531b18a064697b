#pragma once

#include <nlohmann/json.hpp>

// Reading the JSON that a batch system prints, in which any field may be missing.

namespace roost::pool {

/// What lies at a JSON pointer such as `/status/phase`, or null.
inline const nlohmann::json& field_at(const nlohmann::json& root, const char* pointer) {
  static const nlohmann::json nothing;
  const nlohmann::json::json_pointer path{pointer};
  return root.contains(path) ? root.at(path) : nothing;
}

/// The text or the number there. Empty for anything else.
inline std::string text_at(const nlohmann::json& root, const char* pointer) {
  const auto& found = field_at(root, pointer);
  return found.is_string() ? found.get<std::string>() : found.is_number() ? found.dump() : "";
}

} // namespace roost::pool
