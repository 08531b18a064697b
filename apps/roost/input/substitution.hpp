#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace roost::cli {

/// `pattern` with `line` in place of each `{}`, or as a last argument if there is none.
std::vector<std::string> substitute(const std::vector<std::string>& pattern, std::string_view line);

} // namespace roost::cli
