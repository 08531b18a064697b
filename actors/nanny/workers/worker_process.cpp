#include "actors/nanny/workers/worker_process.hpp"

#include "actors/worker/executor.hpp"

#include <fmt/format.h>

#include <cstdlib>

namespace roost::nanny {

namespace {

constexpr std::size_t stderr_tail_bytes = 2 << 10;

std::vector<std::string> environment_for(const worker_program& program, const worker_kind& kind,
                                         bool has_gpus) {
  auto environment = os::current_environment();
  os::set_variable(environment, role_variable, "worker", true);
  for (const auto* name : {"OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"})
    os::set_variable(environment, name, std::to_string(kind.cpus), false);
  // Tasks that partition data by the hash of a string must all compute the same hash.
  if (!kind.environment.python.version.empty())
    os::set_variable(environment, "PYTHONHASHSEED", "1", false);
  if (has_gpus)
    os::set_variable(environment, "CUDA_VISIBLE_DEVICES",
                     fmt::format("{}", fmt::join(kind.gpus, ",")), true);
  if (!program.library_directory.empty()) {
    const char* others = std::getenv("LD_LIBRARY_PATH"); // NOLINT(concurrency-mt-unsafe)
    os::set_variable(environment, "LD_LIBRARY_PATH",
                     program.library_directory + (others ? std::string{':'} + others : ""), true);
  }
  return environment;
}

} // namespace

worker_process::worker_process(const worker_program& program, const worker_kind& kind,
                               bool has_gpus) {
  auto [ours, theirs] = os::socket_pair();
  auto out = os::make_pipe();
  auto err = os::make_pipe();
  const auto board_file = os::make_memory_file("roost-board", sizeof(board));
  board_ = os::mapping::shared(board_file.get(), 0, sizeof(board));
  os::set_nonblocking(out.read.get());
  os::set_nonblocking(err.read.get());
  child_ = os::spawn({.program = program.path,
                      .arguments = program.arguments,
                      .environment = environment_for(program, kind, has_gpus),
                      .descriptors = {{1, out.write.get()},
                                      {2, err.write.get()},
                                      {worker_channel, theirs.get()},
                                      {worker_board, board_file.get()},
                                      {worker_bell, bell_.get()}},
                      // Otherwise a task's `kill 0`, or the terminal's Ctrl-C, would reach other
                      // workers.
                      .new_session = true});
  socket_ = std::move(ours);
  streams[0].pipe = std::move(out.read);
  streams[1].pipe = std::move(err.read);
}

std::optional<std::string> worker_process::read_output(bool is_stderr) {
  std::array<char, 64 << 10> buffer; // NOLINT(cppcoreguidelines-pro-type-member-init)
  const auto size = os::read_some(streams[is_stderr ? 1 : 0].pipe.get(), buffer);
  if (size == 0U)
    return std::nullopt;
  std::string bytes{buffer.data(), size.value_or(0)};
  if (is_stderr) {
    stderr_tail_ += bytes;
    stderr_tail_.erase(0, stderr_tail_.size() - std::min(stderr_tail_.size(), stderr_tail_bytes));
  }
  return bytes;
}

bool worker_process::read_messages(const std::function<void(wire::message&&)>& deliver) {
  return ring_intact_ = ring_intact_ && ring_.read(shared(), deliver);
}

std::uint64_t worker_process::measure(const measure_worker& order, time_point now) {
  if (reaped_at_)
    return 0;
  if (!probe_)
    probe_.emplace(pid());
  if (order.new_task)
    probe_->forget_discount();
  return probe_->measure(order.budget_bytes, now);
}

void worker_process::reap(time_point now) {
  status_ = os::reap(pid());
  reaped_at_ = now;
}

death worker_process::how_it_ended() const {
  return {.exit_code = status_.exit_code,
          .signal = status_.signal,
          .stderr_tail = stderr_tail_,
          .kernel_was_short = os::oom_kill_count() > oom_kills_before_};
}

} // namespace roost::nanny
