#pragma once

#include "actors/pool/backends/request.hpp"

#include <string_view>

namespace roost::pool {

/// The bash script of a batch job, which ends by running its nanny. Only the prologue, the
/// epilogue and the user's directives are inserted as they are; every other name and path is
/// quoted.
std::string batch_script(const request& wanted, const batch_job_label& label);

/// The command that runs a batch job without a batch system, here, over ssh or on a node of
/// this process's allocation. It reads the script
/// up to a NUL, and leaves the rest of its input to the nanny.
words attached_command(const request& wanted, const batch_job_label& label);

std::string log_path(const request& wanted, const std::string& batch_job_name);

/// Quotes the text, if need be, so that a shell reads it as one word.
std::string shell_word(std::string_view text);

} // namespace roost::pool
