#include "apps/roost/commands/run/command_window.hpp"

#include "actors/formats/error_json.hpp"

#include <ranges>

namespace roost::cli {

void note_outcome(task_result& result, const task_usage& usage, const error& failure) {
  result.attempts = usage.attempts;
  result.seconds = usage.duration.count();
  result.peak_bytes = usage.peak_bytes;
  if (failure) {
    result.error_kind = failure.kind();
    result.error_message = failure.message();
    result.error_json = formats::error_json(failure);
  }
}

/// The client's thread calls `take`, and ours `finish`. Losing the cluster can make the two
/// overlap.
class command_window::task {
public:
  task(task_result start, output_store& outputs, console* live, bool is_gang)
      : result_{std::move(start)}, outputs_{outputs}, live_{live}, is_gang_{is_gang} {}

  void take(const task_output& piece) {
    const std::scoped_lock lock{mutex_};
    // After a piece that was not kept, a later one would hide the gap.
    if (finished_ || !spool_failure_.empty())
      return;
    if (piece.attempt > attempt_)
      begin_attempt(piece.attempt);
    try {
      if (live_ != nullptr)
        live_->write(piece.is_stderr ? stream::err : stream::out, piece.bytes);
      else
        outputs_.append(piece.is_stderr ? result_.err : result_.out, piece.bytes);
    } catch (const spool_error& failure) {
      spool_failure_ = failure.what();
      throw;
    } catch (const console_error&) {
      console_failure_ = std::current_exception();
      throw;
    }
  }

  task_result finish(const any_future& done) {
    const std::scoped_lock lock{mutex_};
    finished_ = true;
    if (console_failure_)
      std::rethrow_exception(console_failure_);
    const auto usage = done.usage();
    if (usage.runs > attempt_)
      begin_attempt(usage.runs); // The last one printed nothing.
    note_outcome(result_, usage, spool_failure_.empty() ? done.error() : output_lost());
    return std::move(result_);
  }

private:
  void begin_attempt(std::uint32_t attempt) {
    if (live_ != nullptr && attempt_ > 0 && !is_gang_) // The scheduler announces a gang's restart.
      live_->say("the command was interrupted and run again; the output above is from before");
    attempt_ = attempt;
    outputs_.release(result_.out);
    outputs_.release(result_.err);
  }

  [[nodiscard]] error output_lost() const { return storage_failed{{}, spool_failure_}; }

  std::mutex mutex_;
  bool finished_ = false;
  task_result result_;
  output_store& outputs_;
  console* live_;
  bool is_gang_;
  std::uint32_t attempt_ = 0;
  std::string spool_failure_;
  std::exception_ptr console_failure_;
};

void command_window::cancel(bool running_too) {
  // The last first, so that stopping one does not start the next.
  for (auto& [id, each] : std::views::reverse(tasks_))
    if (running_too || cluster_.explain(id).state != "running")
      each.first.cancel();
}

void command_window::start(const planned_task& plan, task_result about, console* live) {
  about.index = started_;
  const gang_shape gang{.size = plan.gang.first, .size_max = plan.gang.second};
  auto added = std::make_shared<task>(std::move(about), outputs_, live, gang.size > 0);
  const auto take = [added](const task_output& x) { added->take(x); };
  const auto submitter = cluster_.options(plan.options);
  const auto running =
      gang.size > 0 ? submitter.run_gang(gang, plan.what, take) : submitter.run(plan.what, take);
  tasks_.try_emplace(running.id(), running, std::move(added));
  finished_.add(running);
  ++started_;
}

std::optional<task_result> command_window::next(seconds limit) {
  const auto done = finished_.next(limit);
  if (!done)
    return std::nullopt;
  return tasks_.extract(done->id()).mapped().second->finish(*done);
}

} // namespace roost::cli
