#include "runtime/executors/gang_command.hpp"

#include "actors/os/files.hpp"
#include "actors/os/memory/shared_memory.hpp"

#include <fmt/format.h>

#include <unistd.h>

namespace roost {

namespace {

constexpr std::chrono::milliseconds line_patience{50};
constexpr std::size_t unfinished_bytes_max = 64 << 10;

void set_flag(const os::descriptor& file, char value) {
  os::write_at(file.get(), 0, std::as_bytes(std::span{&value, 1}));
}

std::shared_ptr<os::descriptor> make_flag() {
  auto file = std::make_shared<os::descriptor>(os::make_memory_file("roost-should-checkpoint", 1));
  set_flag(*file, '0');
  return file;
}

} // namespace

gang_command::gang_command()
    : flag_{make_flag()}, place_{[flag = flag_] { set_flag(*flag, '1'); }} {
  static_cast<void>(place_.spare_addresses()); // A command needs MASTER_PORT, or else fails.
}

std::vector<std::pair<std::string, std::string>> gang_command::variables() const {
  auto all = place_.variables();
  all.emplace_back("PYTHONUNBUFFERED", "1");
  all.emplace_back("ROOST_SHOULD_CHECKPOINT",
                   fmt::format("/proc/{}/fd/{}", ::getpid(), flag_->get()));
  return all;
}

bool gang_command::acts_on(std::string_view line) {
  line = line.substr(0, line.find_last_not_of("\r\n ") + 1);
  line.remove_prefix(line.rfind('\r') + 1); // A progress bar may come first.
  if (line == "roost: checkpoint") {
    set_flag(*flag_, '0');
    place_.checkpoints().add_external();
  } else if (line != "roost: progress") {
    return false;
  }
  place_.progress();
  return true;
}

void gang_command::print(bool is_stderr, std::string_view bytes) {
  auto& [rest, since] = lines_.at(is_stderr ? 1 : 0);
  const bool begins_line = rest.empty() || bytes.find('\n') != std::string_view::npos;
  rest += bytes;
  std::string whole;
  std::size_t start = 0;
  for (auto end = rest.find('\n'); end != std::string::npos; end = rest.find('\n', start = end + 1))
    if (const auto line = std::string_view{rest}.substr(start, end + 1 - start); !acts_on(line))
      whole += line;
  rest.erase(0, start);
  if (rest.size() > unfinished_bytes_max)
    whole += std::exchange(rest, {});
  if (begins_line)
    since = std::chrono::steady_clock::now();
  if (!whole.empty())
    this_worker()->print(is_stderr, whole);
}

int gang_command::flush(bool is_last) {
  int wait_ms = -1;
  for (const bool is_stderr : {false, true}) {
    auto& [rest, since] = lines_.at(is_stderr ? 1 : 0);
    if (rest.empty())
      continue;
    if (is_last || std::chrono::steady_clock::now() >= since + line_patience)
      this_worker()->print(is_stderr, std::exchange(rest, {}));
    else
      wait_ms = static_cast<int>(line_patience.count());
  }
  return wait_ms;
}

} // namespace roost
