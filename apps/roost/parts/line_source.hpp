#pragma once

#include "actors/os/descriptor.hpp"
#include "apps/roost/parts/line_splitter.hpp"

#include <chrono>
#include <vector>

namespace roost::cli {

/// The lines of `--each`, from a file or a pipe, read only as they are asked for.
class line_source {
public:
  /// `-` is standard input. Throws usage_error.
  explicit line_source(const std::string& path);

  /// The next line; nothing at the end, or if none has arrived yet. Throws usage_error.
  std::optional<std::string> next();
  [[nodiscard]] bool ended() const { return ended_; }
  /// Whether `next` has something to read, waiting up to `limit` for that.
  bool wait(std::chrono::milliseconds limit) const;

  /// How many lines `next` will give, where that is quick to tell. Call it before `next`.
  [[nodiscard]] std::optional<std::uint64_t> count();
  [[nodiscard]] bool is_terminal() const;
  [[nodiscard]] const std::string& name() const { return name_; }

private:
  [[noreturn]] void refuse(int code) const;

  std::string name_;
  line_splitter lines_;
  std::vector<char> buffer_;
  os::descriptor file_;
  bool ended_ = false;
};

} // namespace roost::cli
