#pragma once

#include "actors/os/descriptor.hpp"
#include "actors/os/files.hpp"
#include "actors/os/process.hpp"
#include "actors/os/process_tree.hpp"

#include <gmock/gmock.h>

#include <array>
#include <chrono>
#include <filesystem>
#include <functional>
#include <system_error>
#include <thread>

#include <poll.h>
#include <unistd.h>

namespace roost::os {

using namespace std::chrono_literals;
using std::chrono::steady_clock;

inline constexpr std::uint64_t mib = 1 << 20;
inline constexpr int patience_ms = 60'000;

inline bool readable(int fd, int timeout_ms = patience_ms) {
  pollfd watch{.fd = fd, .events = POLLIN, .revents = 0};
  return ::poll(&watch, 1, timeout_ms) == 1;
}

inline bool eventually(const std::function<bool()>& condition) {
  const auto deadline = steady_clock::now() + std::chrono::milliseconds{patience_ms};
  while (!condition()) {
    if (steady_clock::now() > deadline)
      return false;
    std::this_thread::sleep_for(1ms);
  }
  return true;
}

inline std::string read_to_end(int fd) {
  std::string text;
  std::array<char, 4096> buffer{};
  while (const std::size_t count = read_some(fd, buffer).value_or(0))
    text.append(buffer.data(), count);
  return text;
}

inline void expect_failure(const std::function<void()>& call, int code, const std::string& text) {
  try {
    call();
    ADD_FAILURE() << "nothing was thrown, in place of: " << text;
  } catch (const std::system_error& error) {
    EXPECT_EQ(error.code().value(), code);
    EXPECT_THAT(error.what(), testing::HasSubstr(text));
  }
}

/// Runs `body` in a forked process, which an alarm ends if the test does not.
inline pid_t fork_to(const std::function<void()>& body) {
  const pid_t pid = ::fork();
  if (pid < 0)
    throw std::system_error{errno, std::generic_category(), "cannot fork"};
  if (pid > 0)
    return pid;
  ::alarm(280);
  try {
    body();
  } catch (...) {
    ::_exit(99);
  }
  ::_exit(0);
}

[[noreturn]] inline void linger() {
  for (;;)
    ::pause();
}

/// Gives a test a scratch folder and a line to its forked processes, and ends them afterwards.
class process_fixture : public testing::Test {
protected:
  process_fixture() {
    become_subreaper();
    std::filesystem::create_directory(folder_);
  }
  ~process_fixture() override {
    kill_descendants();
    std::filesystem::remove_all(folder_);
  }

  [[nodiscard]] const std::filesystem::path& folder() const { return folder_; }
  void put(const std::filesystem::path& name, std::string_view text, mode_t mode = 0600) const {
    std::filesystem::create_directories((folder_ / name).parent_path());
    write_file_atomically(folder_ / name, text, mode);
  }

  /// For the forked side.
  void report() const { write_all(line_.second.get(), "r"); }
  void await_order() const { take_byte(line_.second.get()); }

  /// For the test's side.
  void order() const { write_all(line_.first.get(), "o"); }
  void await_reports(int count = 1) const {
    for (; count > 0; --count)
      take_byte(line_.first.get());
  }

private:
  static void take_byte(int fd) {
    std::array<char, 1> byte{};
    if (!readable(fd) || read_some(fd, byte) != 1U)
      throw std::runtime_error{"the other process did not answer"};
  }

  std::filesystem::path folder_ =
      std::filesystem::temp_directory_path() / ("roost-os-" + std::to_string(random_number()));
  std::pair<descriptor, descriptor> line_ = socket_pair();
};

} // namespace roost::os
