#include "tests/scenarios/support/processes.hpp"

#include "actors/os/files.hpp"
#include "tests/scenarios/support/eventually.hpp"
#include "tests/scenarios/support/scratch.hpp"

#include <cstdlib>
#include <cstring>
#include <map>
#include <sstream>

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

namespace roost::scenario {

namespace {

struct process {
  std::string name;
  pid_t parent = 0;
};

std::string proc(pid_t pid, const std::string& entry) {
  return "/proc/" + std::to_string(pid) + '/' + entry;
}

std::optional<process> look_up(pid_t pid) {
  const auto stat = os::read_file(proc(pid, "stat")).value_or("");
  const auto open = stat.find('(');
  const auto close = stat.rfind(')');
  if (close == std::string::npos)
    return std::nullopt;
  process found{.name = stat.substr(open + 1, close - open - 1)};
  char state = 0;
  std::istringstream{stat.substr(close + 1)} >> state >> found.parent;
  if (state == 'Z' || state == 'X')
    return std::nullopt;
  return found;
}

// NOLINTBEGIN(concurrency-mt-unsafe)
void assign(const std::string& name, const std::optional<std::string>& value) {
  if (value)
    ::setenv(name.c_str(), value->c_str(), 1);
  else
    ::unsetenv(name.c_str());
}

} // namespace

std::optional<std::string> variable(const std::string& name) {
  if (const char* value = std::getenv(name.c_str()))
    return value;
  return std::nullopt;
}
// NOLINTEND(concurrency-mt-unsafe)

scoped_variable::scoped_variable(std::string name, const std::optional<std::string>& value)
    : name_{std::move(name)}, before_{variable(name_)} {
  assign(name_, value);
}

scoped_variable::~scoped_variable() {
  assign(name_, before_);
}

bool is_running(pid_t pid) {
  return look_up(pid).has_value();
}

std::vector<pid_t> still_running(std::vector<pid_t> pids) {
  std::erase_if(pids, [](pid_t each) { return !is_running(each); });
  return pids;
}

std::vector<pid_t> descendants_of(pid_t ancestor) {
  std::map<pid_t, std::vector<pid_t>> children;
  for (const auto& entry : entries_of("/proc"))
    if (entry.find_first_not_of("0123456789") == std::string::npos)
      if (const auto found = look_up(std::stoi(entry)))
        children[found->parent].push_back(std::stoi(entry));
  auto family = children[ancestor];
  for (std::size_t next = 0; next < family.size(); ++next) {
    const auto& more = children[family[next]];
    family.insert(family.end(), more.begin(), more.end());
  }
  return family;
}

pid_t await_descendant(const std::string& name) {
  pid_t named = 0;
  const auto search = [&] {
    for (const auto each : descendants_of(::getpid()))
      if (const auto found = look_up(each); found && found->name == name)
        named = each;
    return named != 0;
  };
  if (!eventually(search))
    throw std::runtime_error{"no descendant is named " + name};
  return named;
}

std::uint64_t store_bytes(pid_t pid) {
  constexpr std::uint64_t block_bytes = 512;
  std::uint64_t bytes = 0;
  for (const auto& number : entries_of(proc(pid, "fd"))) {
    const auto link = proc(pid, "fd/" + number);
    std::error_code closed_meanwhile;
    const std::string target = std::filesystem::read_symlink(link, closed_meanwhile);
    struct stat file{};
    if (target.starts_with("/memfd:roost-store") && ::stat(link.c_str(), &file) == 0)
      bytes += static_cast<std::uint64_t>(file.st_blocks) * block_bytes;
  }
  return bytes;
}

void leak(std::uint64_t bytes) {
  void* memory = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED)
    throw std::bad_alloc{};
  std::memset(memory, 1, bytes);
}

} // namespace roost::scenario
