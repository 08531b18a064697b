#pragma once

#include "apps/roost/input/input_source.hpp"

#include <string_view>

namespace roost::cli {

/// The numbers of `--array`, such as `1-100:2,200`. With `001-100` all have three digits.
class array_source final : public input_source {
public:
  /// Throws usage_error.
  explicit array_source(std::string_view text);

  std::optional<std::string> next() override;
  [[nodiscard]] std::vector<std::string> arguments(const std::vector<std::string>& pattern,
                                                   const std::string& input) const override;
  [[nodiscard]] std::uint64_t number() const override { return given_; }
  [[nodiscard]] bool ended() const override { return given_ == total_; }
  [[nodiscard]] bool wait(std::chrono::milliseconds /*limit*/) const override { return true; }
  [[nodiscard]] std::optional<std::uint64_t> count() override { return total_; }
  [[nodiscard]] bool is_terminal() const override { return false; }
  [[nodiscard]] const std::string& name() const override { return name_; }

private:
  struct range {
    std::uint64_t next = 0;
    std::uint64_t last = 0;
    std::uint64_t step = 1;
    std::size_t width = 0;
  };

  std::string name_ = "--array";
  std::vector<range> ranges_;
  std::size_t current_ = 0;
  std::uint64_t given_ = 0;
  std::uint64_t total_ = 0;
};

} // namespace roost::cli
