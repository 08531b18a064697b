#pragma once

#include <roost/study.hpp>

namespace roost::cli {

/// What a study file says.
struct study_file {
  study_options options{};
  command what{};
  task_options each{};
};

/// Throws a usage_error that names the line.
study_file read_study_file(const std::string& path);

} // namespace roost::cli
