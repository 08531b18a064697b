#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace roost::cli {

/// What `roost run` makes its tasks of: such as the lines of `--each`, or the rows of `--table`.
class input_source {
public:
  virtual ~input_source() = default;

  /// The next input; nothing at the end, or if none has arrived yet. Throws usage_error.
  virtual std::optional<std::string> next() = 0;
  /// The command for the input that `next` has just given.
  [[nodiscard]] virtual std::vector<std::string> arguments(const std::vector<std::string>& pattern,
                                                           const std::string& input) const = 0;
  /// That input's place among all, from 1.
  [[nodiscard]] virtual std::uint64_t number() const = 0;
  /// If it is a row, a JSON object of its cells.
  [[nodiscard]] virtual std::string row() const { return {}; }
  [[nodiscard]] virtual bool ended() const = 0;
  /// Whether `next` has something to read, waiting up to `limit` for that.
  [[nodiscard]] virtual bool wait(std::chrono::milliseconds limit) const = 0;

  /// How many inputs `next` will give, where that is quick to tell. Call it before `next`.
  [[nodiscard]] virtual std::optional<std::uint64_t> count() = 0;
  [[nodiscard]] virtual bool is_terminal() const = 0;
  [[nodiscard]] virtual const std::string& name() const = 0;
};

} // namespace roost::cli
