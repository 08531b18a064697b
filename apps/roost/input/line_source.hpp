#pragma once

#include "actors/os/descriptor.hpp"
#include "apps/roost/input/input_source.hpp"
#include "apps/roost/input/line_splitter.hpp"

namespace roost::cli {

/// The lines of `--each`, from a file or a pipe, read only as they are asked for.
class line_source final : public input_source {
public:
  /// `-` is standard input. Throws usage_error.
  explicit line_source(const std::string& path);

  std::optional<std::string> next() override;
  [[nodiscard]] std::vector<std::string> arguments(const std::vector<std::string>& pattern,
                                                   const std::string& input) const override;
  [[nodiscard]] std::uint64_t number() const override { return number_; }
  [[nodiscard]] bool ended() const override { return ended_; }
  [[nodiscard]] bool wait(std::chrono::milliseconds limit) const override;
  [[nodiscard]] std::optional<std::uint64_t> count() override;
  [[nodiscard]] bool is_terminal() const override;
  [[nodiscard]] const std::string& name() const override { return name_; }

private:
  [[noreturn]] void refuse(int code) const;

  std::string name_;
  line_splitter lines_;
  std::vector<char> buffer_;
  os::descriptor file_;
  std::uint64_t number_ = 0;
  bool ended_ = false;
};

} // namespace roost::cli
