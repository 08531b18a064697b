// The memory of a Python worker, which its task may have spoilt in any way. A stack is read from
// it in bounded time, and has a bounded size.

#include "actors/stacks/python_stack.hpp"
#include "tests/fuzz/harness.hpp"

#include <cstring>
#include <sys/mman.h>

namespace roost::fuzz {
namespace {

/// The input always lies here, so that it can hold pointers into itself.
constexpr std::uint64_t base = 0x2000'0000'0000;
constexpr std::size_t memory_bytes = 8192;

// Where the seed has each of its objects.
constexpr std::uint64_t thread = 0;
constexpr std::uint64_t frame = 64;
constexpr std::uint64_t code = 128;
constexpr std::uint64_t text = 192;
constexpr std::uint64_t line_table = 256;
constexpr std::uint64_t coroutine = 320;

constexpr stacks::python_layout layout{.task_thread = base + thread,
                                       .code_type = 1,
                                       .coroutine_type = 2,
                                       .previous_thread = 8,
                                       .next_thread = 16,
                                       .pthread_of_thread = 24,
                                       .frame_of_thread = 32,
                                       .caller_of_frame = 8,
                                       .code_of_frame = 16,
                                       .instruction_of_frame = 24,
                                       .owner_of_frame = 32,
                                       .frame_of_coroutine = 8,
                                       .values_of_frame = 48,
                                       .top_of_frame = 40,
                                       .file_of_code = 8,
                                       .name_of_code = 16,
                                       .first_line_of_code = 24,
                                       .line_table_of_code = 32,
                                       .instructions_of_code = 40,
                                       .size_of_bytes = 8,
                                       .contents_of_bytes = 16,
                                       .length_of_text = 8,
                                       .state_of_text = 16,
                                       .contents_of_ascii = 24,
                                       .contents_of_other_text = 32,
                                       .ascii_bit = 64,
                                       .lowest_width_bit = 4};

std::vector<stack_frame> read_stacks(std::string_view input, std::uint32_t minor_version) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  static void* const place =
      ::mmap(reinterpret_cast<void*>(base), memory_bytes, PROT_READ | PROT_WRITE,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
  static const stacks::process_memory memory{::getpid()};
  require(place != MAP_FAILED && memory.is_readable());
  std::memset(place, 0, memory_bytes);
  input.copy(static_cast<char*>(place), memory_bytes);

  auto versioned = layout;
  versioned.minor_version = minor_version;
  const stacks::python_stack reader{memory, versioned};
  static_cast<void>(reader.other_threads());
  require(reader.of_coroutine(base + coroutine).size() <= stacks::frames_max);
  return reader.of_task();
}

} // namespace

std::vector<std::string> seeds() {
  std::string sound(384, '\0');
  const auto set = [&](std::uint64_t place, std::uint64_t value) {
    std::memcpy(&sound[place], &value, sizeof value);
  };
  set(thread + layout.frame_of_thread, base + frame);
  set(frame + layout.code_of_frame, base + code);
  set(frame + layout.instruction_of_frame, base + code + layout.instructions_of_code + 4);
  set(code, layout.code_type);
  set(code + layout.file_of_code, base + text);
  set(code + layout.name_of_code, base + text);
  set(code + layout.line_table_of_code, base + line_table);
  set(text + layout.length_of_text, 1);
  set(text + layout.state_of_text, layout.ascii_bit | layout.lowest_width_bit);
  set(text + layout.contents_of_ascii, 'f');
  set(line_table + layout.size_of_bytes, 3);
  set(line_table + layout.contents_of_bytes, 0xD8'02'E8);
  set(coroutine, layout.coroutine_type);
  set(coroutine + layout.frame_of_coroutine, base + frame);
  require(read_stacks(sound, 12).at(0).function == "f");
  return {sound};
}

void examine(std::string_view input) {
  for (const std::uint32_t minor_version : {10, 12, 14})
    require(read_stacks(input, minor_version).size() <= stacks::frames_max);
}

} // namespace roost::fuzz
