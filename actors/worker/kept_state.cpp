#include "actors/worker/kept_state.hpp"

#include "actors/os/process_tree.hpp"
#include "actors/os/procfs.hpp"

#include <algorithm>
#include <bitset>
#include <charconv>
#include <dlfcn.h>
#include <fcntl.h>
#include <filesystem>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

namespace roost {

namespace {

constexpr const char* thread_folder = "/proc/self/task";

/// All zeros for a descriptor that is closed.
struct stat status_of(int descriptor) {
  struct stat status{};
  ::fstatat(descriptor, "", &status, AT_EMPTY_PATH);
  return status;
}

process_state::file_id file_behind(int descriptor) {
  const auto status = status_of(descriptor);
  return {status.st_dev, status.st_ino};
}

os::descriptor copy_of(int descriptor) {
  return os::descriptor{::fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)};
}

/// Its number is never that of a standard stream, even if a task has closed one.
os::descriptor open_folder(const char* path) {
  const os::descriptor opened{::open(path, O_PATH | O_CLOEXEC)};
  return copy_of(opened.get());
}

/// The signals that are ignored or caught, with signal N as bit N - 1. One read of the status costs
/// less than asking for each. All bits are set if the status does not say.
std::uint64_t signals_not_at_default(int status) {
  std::array<char, 4096> buffer;
  const auto count = ::pread(status, buffer.data(), buffer.size(), 0);
  const std::string_view text{buffer.data(), static_cast<std::size_t>(std::max<ssize_t>(count, 0))};
  std::uint64_t all = 0;
  for (const std::string_view label : {"\nSigIgn:\t", "\nSigCgt:\t"}) {
    constexpr std::size_t digits = 16;
    const auto at = text.find(label);
    if (at == std::string_view::npos || text.size() - at < label.size() + digits)
      return ~std::uint64_t{0};
    auto bits = ~std::uint64_t{0};
    std::from_chars(&text[at + label.size()], text.data() + text.size(), bits, 16);
    all |= bits;
  }
  return all;
}

std::set<std::string> read_variables() {
  std::set<std::string> all;
  for (char** each = environ; each != nullptr && *each != nullptr; ++each)
    all.emplace(*each);
  return all;
}

std::set<pid_t> read_threads() {
  const auto all = os::detail::numbered_entries(thread_folder);
  return {all.begin(), all.end()};
}

bool is_armed(int timer) {
  itimerval left{};
  ::getitimer(timer, &left);
  return timerisset(&left.it_value) || timerisset(&left.it_interval);
}

bool is_function(const struct sigaction& action) {
  return action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN;
}

bool same_action(const struct sigaction& a, const struct sigaction& b) {
  // Without a handler only one flag matters, with which children leave no exit status.
  const int flags_that_matter = is_function(a) ? ~0 : SA_NOCLDWAIT;
  return a.sa_handler == b.sa_handler && ((a.sa_flags ^ b.sa_flags) & flags_that_matter) == 0;
}

bool same_limit(const rlimit& a, const rlimit& b) {
  return a.rlim_cur == b.rlim_cur && a.rlim_max == b.rlim_max;
}

/// A library such as a Java virtual machine installs its handlers once, and crashes without them.
bool belongs_to_a_library(const struct sigaction& action) {
  Dl_info handler{};
  Dl_info program{};
  // NOLINTNEXTLINE(performance-no-int-to-ptr): that is how the kernel gives the address.
  const auto* in_program = reinterpret_cast<const void*>(::getauxval(AT_PHDR));
  return is_function(action) &&
         ::dladdr(reinterpret_cast<void*>(action.sa_handler), &handler) != 0 &&
         ::dladdr(in_program, &program) != 0 && handler.dli_fbase != program.dli_fbase;
}

void add_new(std::set<pid_t>& kept, const std::set<pid_t>& before, const std::set<pid_t>& after) {
  std::erase_if(kept, [&](pid_t each) { return !after.contains(each); });
  std::ranges::set_difference(after, before, std::inserter(kept, kept.end()));
}

} // namespace

process_state kept_state::read() const {
  const std::lock_guard held{mutex_};
  process_state now{.folder = file_behind(AT_FDCWD),
                    .streams = {file_behind(0), file_behind(1), file_behind(2)},
                    .variables = read_variables(),
                    .threads = read_threads()};
  for (int number = 1; number < NSIG; ++number)
    ::sigaction(number, nullptr, &now.handlers[number]);
  ::pthread_sigmask(SIG_BLOCK, nullptr, &now.blocked);
  std::ranges::transform(process_state::timer_kinds, now.armed_timers.begin(), is_armed);
  for (std::size_t i = 0; i < now.limits.size(); ++i)
    ::getrlimit(process_state::limit_kinds[i], &now.limits[i]);
  // It can be read only by setting it.
  now.umask = ::umask(kept_.umask);
  ::umask(now.umask);
  if (os::has_children())
    std::ranges::copy(os::children_of(::getpid()), std::inserter(now.children, now.children.end()));
  return now;
}

void kept_state::keep() {
  auto now = read();
  const std::lock_guard held{mutex_};
  if (thread_list_) {
    now.threads = kept_.threads;
    now.children = kept_.children;
  } else {
    thread_list_ = open_folder(thread_folder);
    status_ = os::detail::try_open("/proc/self/status");
  }
  kept_ = std::move(now);
  has_new_variables_ = true;
  hold_folder();
  for (const int number : {0, 1, 2})
    hold_stream(number);
}

void kept_state::keep_changes(const process_state& before) {
  const auto now = read();
  const std::lock_guard held{mutex_};
  if (now.folder != before.folder)
    hold_folder();
  for (const int number : {0, 1, 2})
    if (now.streams[number] != before.streams[number])
      hold_stream(number);

  std::vector<std::string> differing;
  std::ranges::set_symmetric_difference(before.variables, now.variables,
                                        std::back_inserter(differing));
  has_new_variables_ |= !differing.empty();
  for (const auto& entry : differing)
    std::erase_if(kept_.variables, [name = entry.substr(0, entry.find('=')) + '='](auto& each) {
      return each.starts_with(name);
    });
  std::ranges::set_difference(now.variables, before.variables,
                              std::inserter(kept_.variables, kept_.variables.end()));

  for (int number = 1; number < NSIG; ++number) {
    if (!same_action(now.handlers[number], before.handlers[number]))
      kept_.handlers[number] = now.handlers[number];
    if (const int is_in = sigismember(&now.blocked, number);
        is_in != sigismember(&before.blocked, number))
      (is_in == 1 ? sigaddset : sigdelset)(&kept_.blocked, number);
  }
  for (std::size_t i = 0; i < now.armed_timers.size(); ++i)
    if (now.armed_timers[i] != before.armed_timers[i])
      kept_.armed_timers[i] = now.armed_timers[i];
  for (std::size_t i = 0; i < now.limits.size(); ++i)
    if (!same_limit(now.limits[i], before.limits[i]))
      kept_.limits[i] = now.limits[i];
  if (now.umask != before.umask)
    kept_.umask = now.umask;
  add_new(kept_.threads, before.threads, now.threads);
  add_new(kept_.children, before.children, now.children);
  thread_list_links_ = 0;
}

void kept_state::hold_folder() {
  std::error_code deleted;
  folder_path_ = std::filesystem::current_path(deleted);
  folder_ = open_folder(".");
  kept_.folder = file_behind(AT_FDCWD);
}

void kept_state::hold_stream(int number) {
  streams_[number] = copy_of(number);
  kept_.streams[number] = file_behind(number);
}

kept_state::restored kept_state::restore() {
  const std::lock_guard held{mutex_};
  outcome_ = restored::unchanged;
  // In this order, so that no signal meant for the task meets the default action.
  restore_timers();
  restore_blocked_signals();
  restore_handlers();
  restore_limits();
  restore_files();
  restore_variables();
  return outcome_;
}

/// Notes that something had changed, and whether it could be put back.
void kept_state::note(bool succeeded) {
  outcome_ = std::max(outcome_, succeeded ? restored::changed : restored::impossible);
}

void kept_state::restore_timers() {
  for (std::size_t i = 0; i < kept_.armed_timers.size(); ++i) {
    const auto timer = process_state::timer_kinds[i];
    const itimerval never{};
    if (!is_armed(timer))
      kept_.armed_timers[i] = false;
    else if (!kept_.armed_timers[i])
      note(::setitimer(timer, &never, nullptr) == 0);
  }
}

void kept_state::restore_blocked_signals() {
  sigset_t blocked;
  ::pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
  bool differs = false;
  for (int number = 1; number < NSIG; ++number) {
    const int is_in = sigismember(&blocked, number);
    if (is_in == sigismember(&kept_.blocked, number))
      continue;
    differs = true;
    // Ignoring a signal discards it if it is pending.
    if (struct sigaction ignore{}, before{}; is_in == 1) {
      ignore.sa_handler = number == SIGCHLD ? SIG_DFL : SIG_IGN;
      ::sigaction(number, &ignore, &before);
      ::sigaction(number, &before, nullptr);
    }
  }
  if (differs)
    note(::pthread_sigmask(SIG_SETMASK, &kept_.blocked, nullptr) == 0);
}

void kept_state::restore_handlers() {
  const std::bitset<NSIG - 1> not_at_default{signals_not_at_default(status_.get())};
  for (int number = 1; number < NSIG; ++number) {
    if (number != SIGCHLD && !not_at_default[number - 1] &&
        kept_.handlers[number].sa_handler == SIG_DFL)
      continue;
    if (struct sigaction now{}; ::sigaction(number, nullptr, &now) == 0 &&
                                !same_action(now, kept_.handlers[number]) &&
                                !belongs_to_a_library(now))
      note(::sigaction(number, &kept_.handlers[number], nullptr) == 0);
  }
}

void kept_state::restore_limits() {
  for (std::size_t i = 0; i < kept_.limits.size(); ++i)
    if (rlimit now{};
        ::getrlimit(process_state::limit_kinds[i], &now) == 0 && !same_limit(now, kept_.limits[i]))
      note(::setrlimit(process_state::limit_kinds[i], &kept_.limits[i]) == 0);
}

void kept_state::restore_files() {
  if (::umask(kept_.umask) != kept_.umask)
    note(true);
  for (const int number : {0, 1, 2})
    if (streams_[number] && file_behind(number) != kept_.streams[number])
      note(::dup2(streams_[number].get(), number) == number);
  if (file_behind(AT_FDCWD) != kept_.folder)
    note(::fchdir(folder_.get()) == 0);
  // If the folder has been deleted and made again, a fresh worker would start in the new one.
  if (status_of(folder_.get()).st_nlink == 0 && ::chdir(folder_path_.c_str()) == 0)
    hold_folder();
}

void kept_state::restore_folder() const {
  const std::lock_guard held{mutex_};
  [[maybe_unused]] const int left_to_restore = ::fchdir(folder_.get());
}

bool kept_state::has_same_variables() const {
  // The C library changes the array in place, or moves to another.
  return environ != nullptr && environ == environment_.data() &&
         environment_ == expected_environment_;
}

void kept_state::restore_variables() {
  if (!std::exchange(has_new_variables_, false) && has_same_variables())
    return;
  if (read_variables() != kept_.variables)
    note(true);
  // The whole array is replaced, since `unsetenv` cannot remove all that `putenv` can leave.
  expected_environment_.clear();
  for (const auto& each : kept_.variables)
    // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): nothing writes to the texts.
    expected_environment_.push_back(const_cast<char*>(texts_.insert(each).first->c_str()));
  expected_environment_.push_back(nullptr);
  environment_ = expected_environment_;
  environ = environment_.data();
}

bool kept_state::has_other_threads(bool is_thorough) {
  const std::lock_guard held{mutex_};
  // The folder has a link for each thread, and counting is far cheaper than listing.
  const auto links = status_of(thread_list_.get()).st_nlink;
  if (std::exchange(thread_list_links_, links) != links || is_thorough)
    has_other_threads_ = !std::ranges::includes(kept_.threads, read_threads());
  return has_other_threads_;
}

bool kept_state::has_other_living_children() const {
  const std::lock_guard held{mutex_};
  if (kept_.children.empty())
    return os::has_living_children();
  return std::ranges::any_of(os::children_of(::getpid()), [&](pid_t child) {
    // Without WEXITED, Linux does not find a child that has ended.
    siginfo_t info{};
    return !kept_.children.contains(child) &&
           ::waitid(P_PID, child, &info, WSTOPPED | WNOHANG | WNOWAIT | __WALL) == 0;
  });
}

} // namespace roost
