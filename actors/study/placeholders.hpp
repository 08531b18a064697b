#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// `{name}` in the arguments of a command.
namespace roost::study {

using lookup = std::function<std::optional<std::string>(std::string_view name)>;

/// Replaces each `{name}` that `value_of` knows, once: a value is never searched for braces.
/// `{{name}}` becomes `{name}`, and other braces stay as they are, a shell's `${name}` too.
std::string fill(std::string_view argument, const lookup& value_of);

/// Every text between a pair of braces: the names that `fill` would look up.
std::vector<std::string> braced_in(std::string_view argument);

/// The names that are surely placeholders: not `${HOME}`, JSON or awk's `{print}`.
std::vector<std::string> names_in(std::string_view argument);

} // namespace roost::study
