#include <roost/stack.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <ranges>

namespace roost {
namespace {

std::string place_in(std::string_view file, std::uint32_t line) {
  return line == 0 ? std::string{file} : fmt::format("{}:{}", file, line);
}

bool is_in_library(const stack_frame& frame) {
  constexpr std::array<std::string_view, 6> marks{"/site-packages/", "/dist-packages/",
                                                  "/lib/python3",    "/include/c++/",
                                                  "<frozen ",        "/python/roost/"};
  const auto& file = frame.file;
  if (frame.is_native && (frame.function.starts_with("roost::") ||
                          frame.function.starts_with("std::") || file.starts_with("/usr/") ||
                          file.starts_with("/lib") || (frame.line == 0 && frame.function.empty())))
    return true;
  return std::ranges::any_of(marks, [&](auto mark) { return file.find(mark) != file.npos; });
}

std::string_view name_of(const stack_frame& frame) {
  return frame.function.empty() ? std::string_view{"(no symbol)"} : frame.function;
}

} // namespace

std::string to_string(const stack_frame& frame) {
  const std::string_view file = frame.file;
  return fmt::format("{} ({})", name_of(frame),
                     place_in(file.substr(file.find_last_of('/') + 1), frame.line));
}

std::string format_stack(std::span<const stack_frame> stack) {
  constexpr std::size_t repeats_shown = 3;
  std::string text;
  for (auto each = stack.begin(); each != stack.end();) {
    const auto others = std::find_if(each, stack.end(), [&](const auto& x) { return x != *each; });
    const auto count = static_cast<std::size_t>(others - each);
    for (std::size_t i = 0; i < std::min(count, repeats_shown); ++i) {
      text += fmt::format("  {} in {}\n", place_in(each->file, each->line), name_of(*each));
      if (!each->source.empty())
        text += fmt::format("    {}\n", each->source);
    }
    if (count > repeats_shown)
      text += fmt::format("  (and {} more times)\n", count - repeats_shown);
    each = others;
  }
  return text;
}

const stack_frame* users_frame(std::span<const stack_frame> stack) {
  // Beside Python frames, native ones are the interpreter's and its libraries'.
  if (!stack.empty() && !stack.front().is_native)
    stack = {stack.begin(), std::ranges::find_if(stack, &stack_frame::is_native)};
  const auto innermost_first = stack | std::views::reverse;
  const auto found = std::ranges::find_if_not(innermost_first, is_in_library);
  if (found != innermost_first.end())
    return &*found;
  return stack.empty() ? nullptr : &stack.back();
}

} // namespace roost
