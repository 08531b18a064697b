#pragma once

#include "actors/federation/records/phase_plan.hpp"

namespace roost::fl {

/// Where a link keeps what, and nothing in memory, so any thread may use it.
///
///     run                                  the run's id, and where it listens
///     keys/NODE
///     open-round, ledger                   what was decided for the newest round; privacy spent
///     history/ROUND.json                   writing it commits the round
///     checkpoints/round-ROUND.safetensors  and beside it .strategy.safetensors
///     inbox/ROUND-PHASE/NODE@HASH          an update, as far as it has arrived
///     inbox/ROUND-PHASE/NODE@receipt       writing it commits the update
///     status.json, model.safetensors, audit.log  for people; nothing is resumed from them
class link_folder {
public:
  explicit link_folder(path root) : root_{std::move(root)} {}

  [[nodiscard]] const path& root() const { return root_; }
  /// Makes the folders, and clears away the drafts of a link that was killed.
  void prepare() const;

  [[nodiscard]] std::optional<wire::fl_run> read_run() const;
  void write_run(const wire::fl_run& run) const;
  [[nodiscard]] std::vector<round_result> read_history() const;
  void write_round(const round_result& result) const;
  void write_status(const run_status& status) const;

  [[nodiscard]] path checkpoint(std::uint32_t round) const;
  [[nodiscard]] path strategy_state(std::uint32_t round) const;
  /// Points to the newest checkpoint, and removes what the run can no longer go back to.
  void tidy(std::uint32_t newest, std::uint32_t checkpoints_kept,
            const std::set<std::uint32_t>& in_use) const;

  /// Adds what the inboxes of its tasks hold to the plan, and removes all others but those of
  /// `still_written`.
  void open_inboxes(phase_plan& plan, const phase_plan& still_written) const;
  void clear_inboxes() const;
  [[nodiscard]] path upload(const wire::fl_task& task, const std::string& node,
                            const std::string& hash) const;
  void discard(const wire::fl_task& task, const std::string& node) const;
  /// Checks the outcome's update against the model, if one is given, and stores it. False if its
  /// bytes are damaged. Throws `invalid_request` to reject it.
  [[nodiscard]] bool commit(const std::string& node, const wire::fl_receipt& answer,
                            const tensors* model) const;
  [[nodiscard]] wire::fl_outcome stored_outcome(const wire::fl_task& task,
                                                const std::string& node) const;
  [[nodiscard]] tensors stored_update(const wire::fl_task& task, const std::string& node) const;

private:
  [[nodiscard]] path inbox(const wire::fl_task& task) const;

  path root_;
};

} // namespace roost::fl
