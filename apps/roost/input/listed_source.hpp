#pragma once

#include "apps/roost/input/input_source.hpp"
#include "apps/roost/text/number_cells.hpp"

namespace roost::cli {

/// Lines or rows that an earlier run has read, such as those of a job's failed tasks.
class listed_source final : public input_source {
public:
  struct item {
    std::string text{};
    std::string row_json{};
    std::uint64_t number = 0;
  };

  listed_source(std::string name, std::vector<item> items, comma_meaning commas)
      : name_{std::move(name)}, items_{std::move(items)}, commas_{commas} {}

  std::optional<std::string> next() override {
    return ended() ? std::nullopt : std::optional{items_[given_++].text};
  }
  [[nodiscard]] std::vector<std::string> arguments(const std::vector<std::string>& pattern,
                                                   const std::string& input) const override;
  [[nodiscard]] std::uint64_t number() const override { return items_[given_ - 1].number; }
  [[nodiscard]] std::string row() const override { return items_[given_ - 1].row_json; }
  [[nodiscard]] bool ended() const override { return given_ == items_.size(); }
  [[nodiscard]] bool wait(std::chrono::milliseconds /*limit*/) const override { return true; }
  [[nodiscard]] std::optional<std::uint64_t> count() override { return items_.size(); }
  [[nodiscard]] bool is_terminal() const override { return false; }
  [[nodiscard]] const std::string& name() const override { return name_; }

private:
  std::string name_;
  std::vector<item> items_;
  comma_meaning commas_;
  std::size_t given_ = 0;
};

} // namespace roost::cli
