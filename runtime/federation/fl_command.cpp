#include "runtime/federation/fl_command.hpp"

#include "actors/os/files.hpp"

#include <algorithm>
#include <cstdio>

#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

namespace roost::fl::detail {

namespace {

constexpr const char* pipes_variable = "ROOST_FL_PIPES";
constexpr std::size_t stderr_bytes_kept = 16 << 10;
/// How late the end of a command may be noticed.
constexpr int poll_milliseconds_max = 50;

/// The process outlasts its tasks, so it has no time limit of its own.
task_options for_process(task_options limits, const path& pipes) {
  limits.time_limit.reset();
  limits.grace = limits.grace.value_or(seconds{0});
  limits.env[pipes_variable] = pipes;
  return limits;
}

/// A new one, which holds no byte of an earlier process.
os::descriptor make_pipe(const std::string& file) {
  return on_disk([&] {
    make_folder(path{file}.parent_path());
    std::filesystem::remove(file);
    // Where the file system has no pipes, the command finds none, and exits after each task.
    return ::mkfifo(file.c_str(), 0600) == 0 ? os::open_file(file, O_RDWR) : os::descriptor{};
  });
}

} // namespace

command_runner::command_runner(command program, const path& folder, const path& pipes,
                               const task_options& limits)
    : program_{std::move(program)}, folder_{std::filesystem::absolute(folder)},
      pipes_{std::filesystem::absolute(pipes)}, time_limit_{limits.time_limit},
      workers_{1, for_process(limits, pipes_)} {
  if (program_.arguments.empty())
    refuse("the command is empty");
  program_.arguments.push_back(folder_);
}

void command_runner::start() {
  next_ = make_pipe(pipes_.string() + ".next");
  done_ = make_pipe(pipes_.string() + ".done");
  stderr_tail_ = std::make_shared<std::string>();
  const auto [session, life] = workers_.current();
  life_ = life;
  process_ = session.run(program_, [tail = stderr_tail_](const task_output& piece) {
    auto* stream = piece.is_stderr ? stderr : stdout;
    std::fwrite(piece.bytes.data(), 1, piece.bytes.size(), stream);
    std::fflush(stream);
    if (piece.is_stderr) {
      tail->append(piece.bytes);
      tail->erase(0, tail->size() - std::min(tail->size(), stderr_bytes_kept));
    }
  });
}

/// A status alone does not say why a command failed, so the error gets the end of its stderr.
void command_runner::finish() {
  try {
    workers_.outcome_of(std::exchange(process_, {}).value(), life_);
  } catch (const error& failure) {
    if (!failure.is<task_failed>())
      throw;
    auto facts = *failure.get_if<task_failed>();
    facts.traceback = *stderr_tail_;
    std::ranges::replace(facts.traceback, '\0', ' '); // A NUL would end its readable part.
    throw error{facts};
  }
}

void command_runner::run(const std::stop_token& cancel) {
  if (process_ && !process_->done())
    os::write_all(next_.get(), "n");
  else
    start(); // No task pays for the end of a process that was idle.
  const auto process = process_.value();
  const std::stop_callback on_cancel{cancel, [&] { process.cancel(); }};
  const auto began = std::chrono::steady_clock::now();
  for (int pause = 1; !process.done(); pause = std::min(pause + 1, poll_milliseconds_max)) {
    pollfd answered{done_.get(), POLLIN, 0};
    if (char byte = 0; ::poll(&answered, 1, pause) > 0 && ::read(done_.get(), &byte, 1) == 1 &&
                       !cancel.stop_requested())
      return;
    if (time_limit_ && std::chrono::steady_clock::now() - began > *time_limit_) {
      process.cancel();
      process.wait();
      throw error{time_limit_exceeded{{.function = program_.arguments.front()}, *time_limit_}};
    }
  }
  finish();
}

bool await_next_task(const std::string& folder) {
  const char* pipes = std::getenv(pipes_variable); // NOLINT(concurrency-mt-unsafe)
  // A script that has started this process with the folder may have more to do after it.
  const auto parent = os::read_file(fmt::format("/proc/{}/cmdline", ::getppid())).value_or(folder);
  if (pipes == nullptr || parent.find(folder) != std::string::npos)
    return false;
  const auto open_pipe = [&](const char* end, int mode) {
    return os::descriptor{
        ::open((std::string{pipes} + end).c_str(), mode | O_NONBLOCK | O_CLOEXEC)};
  };
  const auto next = open_pipe(".next", O_RDONLY);
  const auto done = open_pipe(".done", O_WRONLY);
  std::fflush(nullptr);
  if (!next || !done || ::write(done.get(), "d", 1) != 1)
    return false;
  for (pollfd ready{next.get(), POLLIN, 0}; ::poll(&ready, 1, -1) < 0 && errno == EINTR;) {
  }
  char byte = 0;
  return ::read(next.get(), &byte, 1) == 1;
}

} // namespace roost::fl::detail
