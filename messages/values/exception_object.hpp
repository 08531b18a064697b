#pragma once

#include <algorithm>
#include <string>
#include <string_view>

// A language that can raise an exception again sends the object itself in a `task_failed`: in its
// traceback, after a NUL byte. Only that language's client reads it, and nothing shows it.

namespace roost {

inline std::string traceback_with_object(std::string text, std::string_view object) {
  std::ranges::replace(text, '\0', ' ');
  return text.append(1, '\0').append(object);
}

inline std::string_view readable_traceback(std::string_view traceback) {
  return traceback.substr(0, traceback.find('\0'));
}

/// Empty if there is none.
inline std::string_view exception_object(std::string_view traceback) {
  return traceback.substr(std::min(readable_traceback(traceback).size() + 1, traceback.size()));
}

} // namespace roost
