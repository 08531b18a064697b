#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace roost::cli {

/// `pattern` with its placeholders filled in, or with `line` as a last argument if it has none.
/// `{}` is the line, `{.}` that without its extension, `{/}` its file name, `{/.}` both, `{//}` its
/// folder, and `{#}` its `number`.
std::vector<std::string> substitute(const std::vector<std::string>& pattern, std::string_view line,
                                    std::uint64_t number = 1);

} // namespace roost::cli
