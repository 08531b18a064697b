#pragma once

#include "apps/roost/commands/subcommand.hpp"
#include "apps/roost/input/input_source.hpp"
#include "runtime/jobs/detached_job.hpp"

#include <unordered_set>

namespace roost::cli {

/// Declares the flags that say how each task runs. They are kept as typed, since their values may
/// have placeholders, and a job's failures may be run again with them.
void add_task_flags(subcommand& to, typed_flags& into);

struct planned_task {
  command what{};
  task_options options{};
  std::pair<int, int> gang{}; ///< Its size or 0, and its largest size if it has a range.
  typed_flags own_flags{};    ///< The limits that come from its input, filled in.
};

/// Makes each input's task from a command and flags with placeholders. All of it throws
/// usage_error.
class sweep {
public:
  sweep(command pattern, typed_flags flags, bool has_inputs);

  /// The task, but for what depends on its input.
  [[nodiscard]] const planned_task& common() const { return common_; }
  [[nodiscard]] const typed_flags& flags() const { return flags_; }
  /// The command's words, and the values of the flags that have placeholders.
  [[nodiscard]] std::vector<std::string> patterns() const;

  /// The task for the input that `from` has just given.
  planned_task plan(const input_source& from, const std::string& input);
  /// Forgets which files the tasks so far write to.
  void rewind() { files_.clear(); }

private:
  void claim_files(const command& what);

  typed_flags flags_;
  typed_flags varying_;
  planned_task common_;
  std::unordered_set<std::size_t> files_; ///< Hashes of their paths.
};

} // namespace roost::cli
