#pragma once

#include "apps/roost/output/task_result.hpp"

#include <map>

namespace roost::cli {

/// Counts failures by kind, and keeps the first few of each as examples.
class failure_summary {
public:
  static constexpr std::size_t examples_max = 3;

  void add(const task_result& result);
  [[nodiscard]] bool empty() const { return kinds_.empty(); }
  /// Lines for a person, the commonest kind first, without a final newline.
  [[nodiscard]] std::string text() const;

private:
  struct of_kind {
    std::uint64_t count = 0;
    std::string examples{};
  };

  std::map<std::string, of_kind> kinds_;
  std::uint64_t tasks_ = 0;
  std::uint64_t failed_ = 0;
  std::string only_command_; ///< The whole text, for a command that ran without `--each`.
};

} // namespace roost::cli
