#pragma once

#include <string>
#include <string_view>

namespace roost::log {

/// One line of JSON. A message of the form `some.event key=value ...: words` also gives its event
/// and its fields as members.
std::string json_line(std::string_view level, std::string_view actor, std::string_view message);

} // namespace roost::log
