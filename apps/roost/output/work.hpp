#pragma once

#include "actors/formats/json_writer.hpp"
#include "apps/roost/text/number_cells.hpp"
#include "apps/roost/text/text.hpp"

#include <string>
#include <vector>

namespace roost::cli {

/// The words as a shell would take them, so that two commands are the same if their lines are.
std::string command_line_of(const std::vector<std::string>& words);

/// What `roost run` does with each input. `--resume` reuses a success only if this is the same.
struct work {
  std::string command{}; ///< A command line with its placeholders; empty if it is not known.
  std::string directory{};
  std::uint32_t gang_size = 0;
  comma_meaning commas = comma_meaning::unknown;

  /// Adds these fields to a task's line of JSON.
  void write_to(formats::json_writer& line) const;
};

} // namespace roost::cli
