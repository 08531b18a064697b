#pragma once

#include <roost/study_plan.hpp>

namespace roost::study {

/// The random or grid search of options without a fault. What it gives a trial depends only on the
/// trial's number, so it needs no state to be resumed.
std::shared_ptr<searcher> make_search(const study_options& options);

/// How many trials the study has in the end, if that is known.
std::optional<std::uint64_t> planned_trials(const study_options& options);

} // namespace roost::study
