#pragma once

#include "actors/worker/executor.hpp"

namespace roost {

/// The function of a task that is a command. Every Roost program can run those.
inline constexpr const char* command_function = "roost::command";

class command_executor : public executor {
public:
  void run(const std::string& function, value_reader arguments,
           const std::function<void(value_encoder&)>& finish) override;
};

/// Runs the functions that this program has registered, and commands.
class native_executor : public executor {
public:
  void run(const std::string& function, value_reader arguments,
           const std::function<void(value_encoder&)>& finish) override;

private:
  command_executor commands_;
};

} // namespace roost
