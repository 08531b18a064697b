#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

// Numbers in the cells of a table. `1,234` may be a fraction, a thousand or a list of two.
namespace roost::cli {

/// What the user has said that a comma in a number is.
enum class comma_meaning : std::uint8_t { unknown, decimal, thousands, text };

/// The values of `--commas`.
inline constexpr std::array comma_words{std::pair{"decimal", comma_meaning::decimal},
                                        std::pair{"thousands", comma_meaning::thousands},
                                        std::pair{"text", comma_meaning::text}};

/// The cell as a command's argument. Nothing if it is a number whose commas do not fit the meaning.
std::optional<std::string> with_commas_read(std::string_view cell, comma_meaning meaning);

/// Its value, if it is a finite number in any of those notations.
std::optional<double> number_in(std::string_view cell);

} // namespace roost::cli
