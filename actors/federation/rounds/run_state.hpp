#pragma once

#include "actors/federation/privacy/clipping.hpp"
#include "actors/federation/privacy/ledger.hpp"
#include "actors/federation/rounds/round_protocol.hpp"

namespace roost::fl {

/// Roost's own rounds: train, combine, evaluate. Between any two of its writes, a new one goes on
/// to the same model, but for fresh noise. `run_state.cpp` opens phases, and `run_closing.cpp`
/// closes them.
class run_state final : public round_protocol {
public:
  /// Takes up what the directory holds. Throws roost::error.
  explicit run_state(link_options options);

  std::optional<phase_plan> open_phase(const node_set& connected) override;
  /// Throws `quorum_not_met`, or what the strategy throws. The model is then unchanged.
  void close_phase(std::vector<node_result> nodes) override;
  [[nodiscard]] bool commit(const std::string& node, const wire::fl_receipt& answer) override;
  /// Whether nodes have been at work in this directory before.
  [[nodiscard]] bool resumes() const override { return resumes_; }

  [[nodiscard]] run_result result() const { return {model_, history_}; }

private:
  void resume();
  /// False if the privacy budget does not allow it.
  bool begin_round(const node_set& connected);
  void start_new_round();
  [[nodiscard]] settings config(std::uint32_t round) const;
  [[nodiscard]] wire::fl_work work_for(const wire::fl_task& task);
  void plan_training(phase_plan& plan);
  void plan_evaluation(phase_plan& plan);
  void plan_pending(phase_plan& plan);
  [[nodiscard]] double sampling_rate() const {
    return open_.sampling_rate > 0 ? open_.sampling_rate : 1;
  }
  void store_open_round() const { write_record(folder_.root() / "open-round", open_); }
  /// Has the next start of the link begin the round's training anew.
  void abandon_attempt();

  void leave_out_strangers(std::vector<node_result>& nodes) const;
  void close_training(std::vector<node_result> nodes);
  void close_secure_step(std::vector<node_result> nodes);
  [[nodiscard]] std::vector<update> stored_updates(std::vector<node_result>& nodes) const;
  void combine(phase_result training, std::vector<update> updates, double mean_vote);
  void advance_to(round_result next, const tensors& model);
  void record(const round_result& result);

  std::vector<round_result> history_;
  ledger ledger_;
  wire::fl_open_round open_;
  tensors model_;
  /// What nodes are sent for the model with the hash `of`: that, and any control variates.
  struct {
    std::string of;
    tensors contents;
    path file;
    file_identity identity;
  } sent_;
  phase_plan plan_; ///< Of the open phase.
  bool resumes_ = false;
  std::optional<std::chrono::steady_clock::time_point> opened_;
};

} // namespace roost::fl
