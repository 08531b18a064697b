#pragma once

#include "apps/roost/output/output_store.hpp"
#include "apps/roost/output/work.hpp"

#include <optional>

namespace roost::cli {

/// All that is printed about a finished task.
struct task_result {
  std::uint64_t index = 0;            ///< Counts only the tasks that run.
  std::optional<std::string> input{}; ///< Its line of `--each`.
  stored_output out{};
  stored_output err{};
  std::uint32_t attempts = 0;
  double seconds = 0;
  std::uint64_t peak_bytes = 0;
  std::string error_kind{}; ///< Empty if it succeeded.
  std::string error_message{};
  std::string error_json{};
  std::string row{};         ///< With `--table`: the JSON of its cells.
  std::uint64_t skipped = 0; ///< The inputs before it that `--resume` did not run.

  [[nodiscard]] bool ok() const { return error_kind.empty(); }
};

/// The line of `--json`, with its newline.
void write_json_line(const task_result& result, const work& done, const output_store& outputs,
                     byte_sink line_sink);

/// Serialises a result for a spool file. Only the process that wrote the bytes can read them.
std::string pack(const task_result& result);
task_result unpack(std::string_view bytes);

} // namespace roost::cli
