#pragma once

#include "actors/pool/backends/request.hpp"

#include <string_view>

namespace roost::pool {

/// The bash script that becomes the job's nanny. Only the prologue and the user's directives are
/// taken as they are; every other name and path stays text.
std::string job_script(const request& wanted, const job_label& job);

/// The program that runs a job that has no batch system. It reads the script up to a NUL, and
/// leaves the rest of its input to the nanny.
words attached_command(const request& wanted, const job_label& job);

std::string log_path(const request& wanted, const std::string& job_name);

/// One word of a shell.
std::string shell_word(std::string_view text);

} // namespace roost::pool
