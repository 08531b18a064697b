#pragma once

#include <roost/study_plan.hpp>

// JSON has no NaN or infinity. They are written as the texts "NaN", "Infinity" and "-Infinity".
namespace roost::study {

const char* name_of(trial_outcome outcome);

std::string to_json(const named_values& values);
std::string to_json(const search_space& space);
std::string to_json(const trial_record& trial);

// Each throws std::runtime_error, with the reason.
named_values params_from_json(std::string_view text);
/// Also takes NaN and infinities without quotes, as Python and C print them.
named_values report_from_json(std::string_view text);
search_space space_from_json(std::string_view text);

} // namespace roost::study
