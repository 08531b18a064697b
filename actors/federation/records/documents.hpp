#pragma once

#include "actors/federation/records/keys.hpp"

#include <roost/fl/run.hpp>

// The JSON files. Each parser throws `invalid_request` with the fault, or `version_mismatch`.

namespace roost::fl {

std::string to_document(const invitation& what);
invitation parse_invitation(const std::string& text, const path& file);

round_result parse_round(const std::string& text, const path& file);
run_status parse_status(const std::string& text, const path& file);

/// What a command is told of its task.
std::string task_document(bool evaluate, const context& facts);
std::pair<bool, context> parse_task(const std::string& text, const path& file);
/// And what it answers.
std::string to_document(const evaluation& report);
evaluation parse_report(const std::string& text);

} // namespace roost::fl
