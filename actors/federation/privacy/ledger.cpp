#include "actors/federation/privacy/ledger.hpp"

#include <cmath>

namespace roost::fl {

std::string describe(const std::optional<differential_privacy>& privacy) {
  if (!privacy)
    return "none";
  return fmt::format("clip={}, noise_multiplier={}, delta={}, at={}{}", privacy->clip,
                     privacy->noise_multiplier, privacy->delta, privacy->at_node ? "node" : "link",
                     privacy->target_quantile
                         ? fmt::format(", target_quantile={}", *privacy->target_quantile)
                         : "");
}

ledger::ledger(path file, const std::optional<differential_privacy>& privacy, bool has_rounds)
    : file_{std::move(file)}, privacy_{privacy.value_or(differential_privacy{})},
      record_{read_record<wire::fl_ledger>(file_).value_or(
          wire::fl_ledger{has_rounds ? describe(std::nullopt) : describe(privacy)})} {
  if (record_.settings != describe(privacy))
    refuse("the run in {} has the privacy ({}), and cannot go on with ({}); give the same, or "
           "choose another directory",
           file_.parent_path().string(), record_.settings, describe(privacy));
}

wire::fl_ledger ledger::with(std::uint32_t round, double sampling_rate) const {
  auto next = record_;
  if (next.rounds.empty() || next.rounds.back().round != round)
    next.rounds.push_back({round, 0, sampling_rate});
  auto& entry = next.rounds.back();
  ++entry.count;
  entry.sampling_rate = std::max(entry.sampling_rate, sampling_rate);
  return next;
}

double ledger::epsilon_with(std::uint32_t round, double sampling_rate) {
  return epsilon_for(with(round, sampling_rate));
}

void ledger::spend(std::uint32_t round, double sampling_rate) {
  auto next = with(round, sampling_rate);
  write_record(file_, next);
  record_ = std::move(next);
}

double ledger::epsilon_for(const wire::fl_ledger& record) {
  renyi_curve total;
  for (const auto& [round, count, rate] : record.rounds) {
    auto& curve = curves_[{count, rate}];
    // A round keeps its sample, so its releases together are one release with less noise.
    if (curve.empty())
      curve = gaussian_curve(privacy_.noise_multiplier / std::sqrt(count), rate);
    add_curve(total, curve, 1);
  }
  return epsilon_of(total, privacy_.delta);
}

} // namespace roost::fl
