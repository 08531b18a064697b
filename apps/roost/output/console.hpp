#pragma once

#include "apps/roost/output/progress.hpp"

#include <atomic>
#include <mutex>
#include <stdexcept>
#include <string_view>

namespace roost::cli {

enum class stream : std::uint8_t { out, err };

/// Nothing more can be printed.
class console_error : public std::runtime_error {
public:
  console_error(stream which, int code);
  /// Whether the reader closed the pipe, as `head` does. That needs no error message.
  [[nodiscard]] bool reader_left() const;

private:
  int code_;
};

/// Standard output and error, with a progress line that keeps out of their way. Any thread may use
/// it.
class console {
public:
  console();
  console(const console&) = delete;
  console& operator=(const console&) = delete;
  ~console();

  /// Throws console_error.
  void write(stream to, std::string_view bytes);
  /// Says "roost: MESSAGE" on a line of its own on standard error, if that can be written.
  void say(std::string_view message);
  /// Drops all later output, at once, even while a write is stuck.
  void mute() { muted_ = true; }
  [[nodiscard]] bool is_writing() { return !std::unique_lock{mutex_, std::try_to_lock}; }
  /// Erases the progress line and prints a last message, if any, even when muted.
  void sign_off(std::string_view message);
  /// Throws console_error if nobody reads standard output any more.
  static void check_reader();

  [[nodiscard]] bool can_show_progress() const { return can_show_progress_; }
  /// Draws the line, unless it was drawn a moment ago or would damage output.
  void show(const progress& now);

private:
  using clock = std::chrono::steady_clock;

  void erase_progress();
  void say_unlocked(std::string_view message);

  std::mutex mutex_;
  std::atomic<bool> muted_ = false;
  bool can_show_progress_;
  bool out_is_pipe_;
  bool out_joins_err_; ///< Both go to one terminal, file or pipe.
  bool in_mid_line_ = false;
  bool piped_in_mid_line_ = false;
  bool progress_shown_ = false;
  clock::time_point next_draw_;
};

} // namespace roost::cli
