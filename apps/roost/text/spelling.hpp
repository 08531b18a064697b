#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace roost::cli {

/// The name without what people vary: case, spaces, underscores and dashes.
std::string folded(std::string_view name);

/// "did you mean 'NEAREST'?" if one of the known names is close, and otherwise a list of them all.
std::string suggestion(std::string_view wrong, const std::vector<std::string_view>& known);

} // namespace roost::cli
