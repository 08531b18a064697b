#pragma once

#include <roost/fl/run.hpp>

#include <cstdio>

// A federation's progress as text. Metrics and errors come from nodes, and cannot steer a terminal.
namespace roost::cli {

/// One line, and one more for each node that was not counted.
std::string describe_round(const fl::round_result& result);
/// Such a run has no rounds of Roost's own.
bool is_flower_app(const fl::run_status& run);
void print_status(const fl::run_status& run);
void print_failure(std::FILE* to, const error& failure);

} // namespace roost::cli
