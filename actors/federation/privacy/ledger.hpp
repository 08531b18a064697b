#pragma once

#include "actors/federation/privacy/accountant.hpp"
#include "actors/federation/storage/disk.hpp"
#include "messages/wire/federation.hpp"

namespace roost::fl {

/// Counts each release of noisy data, on the disk and before its noise is drawn. A round that is
/// done again after a crash is so counted again.
class ledger {
public:
  /// Throws `invalid_request` if the run has had other settings of privacy, or none.
  ledger(path file, const std::optional<differential_privacy>& privacy, bool has_rounds);

  [[nodiscard]] double epsilon() { return epsilon_for(record_); }
  /// What it would be after `spend`.
  [[nodiscard]] double epsilon_with(std::uint32_t round, double sampling_rate);
  void spend(std::uint32_t round, double sampling_rate);

private:
  [[nodiscard]] wire::fl_ledger with(std::uint32_t round, double sampling_rate) const;
  double epsilon_for(const wire::fl_ledger& record);

  path file_;
  differential_privacy privacy_;
  wire::fl_ledger record_;
  std::map<std::pair<std::uint32_t, double>, renyi_curve> curves_; ///< By count and rate.
};

/// All that a run must keep: every setting but `max_epsilon`.
std::string describe(const std::optional<differential_privacy>& privacy);

} // namespace roost::fl
