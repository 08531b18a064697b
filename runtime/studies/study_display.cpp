#include "runtime/studies/study_display.hpp"

#include "actors/study/search.hpp"

#include <roost/units.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <sys/ioctl.h>
#include <unistd.h>

namespace roost {
namespace {

constexpr std::size_t rows_max = 16;

bool terminal_can_redraw() {
  const char* type = std::getenv("TERM");
  return ::isatty(STDERR_FILENO) == 1 && (type == nullptr || std::string_view{type} != "dumb");
}

void put(std::FILE* to, std::string_view bytes) {
  static_cast<void>(std::fwrite(bytes.data(), 1, bytes.size(), to));
  static_cast<void>(std::fflush(to));
}

} // namespace

study_display::study_display(const study_options& options, study_result head,
                             const study::core& earlier)
    : head_{std::move(head)}, planned_{study::planned_trials(options)}, speaks_{options.progress},
      draws_{speaks_ && terminal_can_redraw()} {
  for (const auto& [number, trial] : earlier.trials())
    if (trial.record.outcome != trial_outcome::unfinished)
      ended(trial.record);
}

void study_display::ended(const trial_record& trial) {
  counts_.add(trial.outcome);
  if (head_.beats(trial, best_))
    best_ = &trial;
  latest_.push_front(&trial);
  latest_.resize(std::min(latest_.size(), rows_max));
}

void study_display::revived(const trial_record& trial) {
  counts_.remove(trial_outcome::pruned);
  std::erase(latest_, &trial);
}

std::vector<std::string> study_display::lines(const std::vector<const trial_record*>& running,
                                              seconds elapsed, std::size_t lines_max) const {
  std::vector<const trial_record*> rows;
  if (best_ != nullptr)
    rows.push_back(best_);
  rows.insert(rows.end(), running.begin(), running.end());
  std::ranges::remove_copy(latest_, std::back_inserter(rows), best_);
  rows.resize(std::min({rows.size(), rows_max, lines_max - 2}));

  auto all = study::table(head_, rows, "running");
  if (best_ != nullptr && !rows.empty())
    all[1] += "  best";
  all.insert(all.begin(), fmt::format("{}{} trials in {}: {}, {} running", counts_.ended(),
                                      planned_ ? fmt::format("/{}", *planned_) : "",
                                      format_time(seconds{std::ceil(elapsed.count())}),
                                      counts_.text(), running.size()));
  return all;
}

void study_display::show(const std::vector<const trial_record*>& running, seconds elapsed) {
  const auto foreground = draws_ ? ::tcgetpgrp(STDERR_FILENO) : 0;
  const std::lock_guard held{mutex_};
  if (!draws_ || in_mid_line_ || (foreground > 0 && foreground != ::getpgrp()))
    return;
  winsize size{};
  const std::size_t height =
      ::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row > 3 ? size.ws_row : 24;
  // A line that wrapped could not be erased, so wrapping is off while these are written.
  auto text = eraser() + "\x1b[?7l";
  for (const auto& each : lines(running, elapsed, height - 1)) {
    text.append(each).append("\n");
    ++lines_shown_;
  }
  put(stderr, text + "\x1b[?7h");
}

void study_display::waiting(const std::string& reason) {
  if (!speaks_ || std::exchange(said_why_, reason) == reason)
    return;
  const std::lock_guard held{mutex_};
  put(stderr, eraser() + "roost: waiting: " + study::plain(reason) + '\n');
}

void study_display::hide() {
  const std::lock_guard held{mutex_};
  if (lines_shown_ > 0)
    put(stderr, eraser());
}

std::function<void(const wire::output&)> study_display::output_handler() {
  if (!draws_)
    return {};
  return [self = shared_from_this()](const wire::output& piece) {
    const std::lock_guard held{self->mutex_};
    put(stderr, self->eraser());
    put(piece.is_stderr ? stderr : stdout, piece.bytes);
    self->in_mid_line_ = !piece.bytes.ends_with('\n');
  };
}

std::string study_display::eraser() {
  const auto count = std::exchange(lines_shown_, 0);
  return count == 0 ? "" : fmt::format("\r\x1b[{}A\x1b[J", count);
}

} // namespace roost
