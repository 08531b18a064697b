#pragma once

#include "apps/roost/output/backlog.hpp"
#include "apps/roost/output/console.hpp"
#include "apps/roost/output/failure_summary.hpp"

namespace roost::cli {

/// Prints results in the order of the input, as the tasks' own output or as lines of JSON.
class report {
public:
  report(console& terminal, output_store& outputs, const std::string& directory, work done,
         bool json)
      : terminal_{terminal}, outputs_{outputs}, waiting_{directory}, work_{std::move(done)},
        json_{json} {}

  /// Prints each result whose predecessors are printed. Throws console_error and spool_error.
  void add(task_result result);
  /// False while further results could wait only in memory.
  [[nodiscard]] bool has_room() const { return waiting_.obstacle().empty(); }
  /// Sums up the failures.
  void finish();

private:
  void print_plain(const task_result& result);
  byte_sink sink(stream to);

  console& terminal_;
  output_store& outputs_;
  backlog waiting_;
  failure_summary failures_;
  work work_;
  bool json_;
  bool told_of_obstacle_ = false;
};

} // namespace roost::cli
