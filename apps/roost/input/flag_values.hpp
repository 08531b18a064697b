#pragma once

#include <roost/seconds.hpp>

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

// Each reads the `text` given for `flag`, or throws a usage_error that names the flag.
namespace roost::cli {

std::string read_text(std::string_view flag, const std::string& text);
int read_count(std::string_view flag, std::string_view text);
int read_positive_count(std::string_view flag, std::string_view text);
std::size_t read_line_number(std::string_view flag, std::string_view text);
std::uint64_t read_size(std::string_view flag, std::string_view text);
/// A size, or `auto_memory` for "auto".
std::uint64_t read_budget(std::string_view flag, std::string_view text);
/// `N` or `MIN:MAX`. The second of the pair is 0 for a lone number.
std::pair<int, int> read_size_range(std::string_view flag, std::string_view text);
/// A whole number, or a share of one.
double read_gpus(std::string_view flag, std::string_view text);
seconds read_time(std::string_view flag, std::string_view text);
/// A time, or 0.
seconds read_grace(std::string_view flag, std::string_view text);
int read_priority(std::string_view flag, std::string_view text);
/// `TERM`, `SIGTERM` or `15`.
int read_signal(std::string_view flag, std::string_view text);
/// `NAME=AMOUNT`, parted by commas or spaces.
std::map<std::string, double> read_amounts(std::string_view flag, std::string_view text);
/// Reads `NAME=VALUE`, or a `NAME` whose value is this process's own.
void add_variable(const std::string& text, std::map<std::string, std::string>& variables);
/// Adds this process's variables, but for those that describe its host or its batch job.
void add_own_variables(std::map<std::string, std::string>& variables);

} // namespace roost::cli
