#pragma once

#include <roost/study_plan.hpp>

namespace roost::study {

/// An option that makes no sense.
struct fault {
  std::string key{}; ///< As a study file spells it: `trials`, `space.rate`.
  std::string reason{};
};
std::optional<fault> find_fault(const study_options& options);

/// As a command gets it: text as it is, and a real with all its digits.
std::string to_text(const scalar& value);
/// As a study file has it: `{ real = [0.001, 1], log = true }`.
std::string to_text(const dimension& range);

/// What differs, a phrase for each parameter. Their order does not count.
std::vector<std::string> changes(const search_space& before, const search_space& now);

/// What a searcher proposed, in the order of the space and with its constants. Throws
/// `invalid_request` if it lies outside.
named_values conform(const search_space& space, const named_values& proposed);

} // namespace roost::study
