#pragma once

#include "apps/roost/parts/output_store.hpp"

#include <optional>

namespace roost::cli {

/// All that is printed about a finished task.
struct task_result {
  std::uint64_t index = 0;
  std::optional<std::string> input{}; ///< Its line of `--each`.
  stored_output out{};
  stored_output err{};
  std::uint32_t attempts = 0;
  double seconds = 0;
  std::uint64_t peak_bytes = 0;
  std::string error_kind{}; ///< Empty if it succeeded.
  std::string error_message{};
  std::string error_json{};

  [[nodiscard]] bool ok() const { return error_kind.empty(); }
};

/// For a spool file, which only the process that wrote it can read.
std::string pack(const task_result& result);
task_result unpack(std::string_view bytes);

} // namespace roost::cli
