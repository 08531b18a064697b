#pragma once

#include <functional>
#include <string>
#include <vector>

namespace roost::cli {

/// A subcommand as data, so that only the parser includes CLI11. The values that its flags fill in
/// must live as long as `run`.
struct subcommand {
  struct flag {
    std::string name{}; ///< Without dashes, it is a positional argument.
    std::string type{}; ///< `SIZE`, `FILE`; empty if it takes no value.
    std::string help{};
    std::function<void(const std::string&)> take{};
    std::string variable{}; ///< An environment variable that is read if it is not given.
    bool repeats = false;   ///< `take` gets each value, not only the last.
  };

  std::string name{};
  std::string summary{};
  std::string usage = "[OPTIONS]";
  std::string footer{};
  std::vector<flag> flags{};
  std::vector<subcommand> children{};
  /// Where the words after `--` go, if it takes any.
  std::vector<std::string>* command = nullptr;
  /// Returns the exit status. Throws usage_error.
  std::function<int()> run{};

  /// A flag whose value `read(flag, text)` checks and converts.
  template <class Value, class Reader>
  void add(const char* spelling, const char* type, Value& value, Reader read, std::string help) {
    flags.push_back({spelling, type, std::move(help),
                     [=, &value](const std::string& text) { value = read(spelling, text); }});
  }
  void add_switch(const char* spelling, bool& value, std::string help) {
    flags.push_back(
        {spelling, "", std::move(help), [&value](const std::string&) { value = true; }});
  }
};

} // namespace roost::cli
