#include "actors/stacks/python_stack.hpp"

#include <algorithm>
#include <cstring>

namespace roost::stacks {

namespace {

/// Enough for every field that is read of a frame, a code object or a text.
constexpr std::size_t struct_bytes = 256;
constexpr std::size_t text_length_max = 1000;
constexpr std::size_t line_table_bytes_max = 1 << 20;
constexpr std::size_t threads_max = 256;

template <class Number = std::uint64_t>
Number field_of(std::string_view bytes, std::size_t offset) {
  Number value = 0;
  if (offset + sizeof value <= bytes.size())
    std::memcpy(&value, bytes.data() + offset, sizeof value);
  return value;
}

void append_utf8(std::uint32_t code, std::string& to) {
  // Python holds a byte of a file's name that is not UTF-8 as a surrogate.
  if (code < 0x80 || (code >= 0xDC80 && code <= 0xDCFF))
    return to.push_back(static_cast<char>(code));
  const int trailing = code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  to.push_back(static_cast<char>((0xFF80U >> trailing) | (code >> (6 * trailing))));
  for (int i = trailing - 1; i >= 0; --i)
    to.push_back(static_cast<char>(0x80U | ((code >> (6 * i)) & 0x3FU)));
}

/// Python 3.10's table has a pair of bytes for each stretch of code: its length in bytes, and the
/// change of the line.
std::int64_t lines_until_310(std::string_view table, std::int64_t instruction) {
  constexpr std::int8_t no_line = -128;
  std::int64_t lines = 0;
  std::int64_t end = 0;
  for (std::size_t i = 0; i + 1 < table.size() && end <= 2 * instruction; i += 2) {
    end += static_cast<std::uint8_t>(table[i]);
    if (const auto change = static_cast<std::int8_t>(table[i + 1]); change != no_line)
      lines += change;
  }
  return lines;
}

/// A number in groups of six bits, the lowest first, whose lowest bit is its sign.
std::int64_t signed_varint(std::string_view bytes) {
  std::uint64_t value = 0;
  for (unsigned shift = 0; const char each : bytes.substr(0, 6)) {
    value |= std::uint64_t{static_cast<std::uint8_t>(each) & 0x3FU} << shift;
    shift += 6;
    if ((each & 0x40) == 0)
      break;
  }
  const auto size = static_cast<std::int64_t>(value >> 1U);
  return (value & 1U) != 0 ? -size : size;
}

/// From Python 3.11, each entry starts with the only byte of it whose top bit is set. That byte
/// holds the entry's form in four bits, and in three how many instructions it covers.
std::int64_t lines_until(std::string_view table, std::int64_t instruction) {
  constexpr int same_line_form = 10; // The next two forms are one and two lines further.
  constexpr int no_columns_form = 13;
  constexpr int long_form = 14;
  std::int64_t lines = 0;
  std::int64_t end = 0;
  for (std::size_t i = 0; i < table.size() && end <= instruction; ++i) {
    const auto head = static_cast<std::uint8_t>(table[i]);
    if (head < 0x80)
      continue;
    end += (head & 7) + 1;
    if (const int form = (head >> 3) & 15; form == no_columns_form || form == long_form)
      lines += signed_varint(table.substr(i + 1));
    else if (form > same_line_form && form < no_columns_form)
      lines += form - same_line_form;
  }
  return lines;
}

} // namespace

std::string python_stack::text_at(std::uint64_t object) const {
  const auto head = memory_.bytes_at(object, struct_bytes);
  const auto state = field_of<std::uint32_t>(head, layout_.state_of_text);
  const auto length = std::min(field_of(head, layout_.length_of_text), text_length_max);
  const auto width = state / std::max(layout_.lowest_width_bit, 1U) % 8;
  if (width != 1 && width != 2 && width != 4)
    return {};
  const auto start =
      (state & layout_.ascii_bit) != 0 ? layout_.contents_of_ascii : layout_.contents_of_other_text;
  const auto bytes = start + length * width <= head.size()
                         ? head.substr(start, length * width)
                         : memory_.bytes_at(object + start, length * width);
  std::string text;
  for (std::size_t at = 0; at + width <= bytes.size(); at += width)
    append_utf8(width == 1   ? field_of<std::uint8_t>(bytes, at)
                : width == 2 ? field_of<std::uint16_t>(bytes, at)
                             : field_of<std::uint32_t>(bytes, at),
                text);
  return text;
}

std::optional<stack_frame> python_stack::describe(std::string_view frame) const {
  if (layout_.owner_of_frame != 0 &&
      field_of<std::uint8_t>(frame, layout_.owner_of_frame) > layout_.owner_max)
    return std::nullopt;
  // From Python 3.14 the lowest bits of this pointer are flags.
  const auto address = field_of(frame, layout_.code_of_frame) & ~std::uint64_t{7};
  const auto code = memory_.bytes_at(address, struct_bytes);
  if (field_of(code, layout_.type_of_object) != layout_.code_type)
    return std::nullopt;

  const auto table_at = field_of(code, layout_.line_table_of_code);
  const auto table = memory_.bytes_at(
      table_at + layout_.contents_of_bytes,
      std::min(memory_.number_at(table_at + layout_.size_of_bytes), line_table_bytes_max));
  const auto lines =
      layout_.minor_version == 10
          ? lines_until_310(table, field_of<std::int32_t>(frame, layout_.instruction_of_frame))
          : lines_until(table,
                        static_cast<std::int64_t>(field_of(frame, layout_.instruction_of_frame) -
                                                  address - layout_.instructions_of_code) /
                            2);
  return stack_frame{
      text_at(field_of(code, layout_.name_of_code)), text_at(field_of(code, layout_.file_of_code)),
      static_cast<std::uint32_t>(field_of<std::int32_t>(code, layout_.first_line_of_code) + lines)};
}

std::vector<stack_frame> python_stack::of(std::uint64_t thread_state) const {
  auto address = memory_.number_at(thread_state + layout_.frame_of_thread);
  if (layout_.has_c_frame)
    address = memory_.number_at(address + layout_.frame_of_c_frame);
  std::vector<stack_frame> stack;
  for (std::size_t steps = 0; address != 0 && address != layout_.base_frame &&
                              stack.size() < frames_max && steps < 3 * frames_max;
       ++steps) {
    const auto frame = memory_.bytes_at(address, struct_bytes);
    if (auto described = describe(frame))
      stack.push_back(std::move(*described));
    address = field_of(frame, layout_.caller_of_frame);
  }
  std::ranges::reverse(stack);
  return stack;
}

std::vector<stack_frame> python_stack::of_coroutine(std::uint64_t object) const {
  const auto follow_in_310 = [&](std::uint64_t place) {
    return layout_.minor_version == 10 ? memory_.number_at(place) : place;
  };
  std::vector<stack_frame> stack;
  while (stack.size() < frames_max &&
         memory_.number_at(object + layout_.type_of_object) == layout_.coroutine_type) {
    const auto address = follow_in_310(object + layout_.frame_of_coroutine);
    const auto frame = memory_.bytes_at(address, struct_bytes);
    auto described = describe(frame);
    if (!described)
      break;
    stack.push_back(std::move(*described));
    // What it awaits is on top of its values.
    const auto end = layout_.minor_version >= 14
                         ? field_of(frame, layout_.top_of_frame)
                         : follow_in_310(address + layout_.values_of_frame) +
                               sizeof object * field_of<std::uint32_t>(frame, layout_.top_of_frame);
    object = memory_.number_at(end - sizeof object) & ~std::uint64_t{7};
  }
  return stack;
}

std::vector<python_stack::thread> python_stack::other_threads() const {
  // Python 3.10 keeps no thread's id. On x86-64, glibc has it this far behind a `pthread_t`.
  constexpr std::uint64_t id_of_pthread = 0x2d0;
  std::vector<thread> all;
  for (const auto link : {layout_.previous_thread, layout_.next_thread})
    for (auto state = memory_.number_at(layout_.task_thread + link);
         state != 0 && all.size() < threads_max; state = memory_.number_at(state + link)) {
      const auto pthread = memory_.number_at(state + layout_.pthread_of_thread);
      const auto id_address =
          layout_.id_of_thread == 0 ? pthread + id_of_pthread : state + layout_.id_of_thread;
      all.push_back({state, pthread, static_cast<pid_t>(memory_.number_at(id_address))});
    }
  return all;
}

} // namespace roost::stacks
