#pragma once

#include "actors/federation/node/node_role.hpp"
#include "actors/federation/rounds/run_state.hpp"
#include "tests/simulation/federated_process.hpp"

// The real link and node roles on simulated hubs. Their files are real too, in a temporary folder.

namespace roost::simulation {

/// Small enough that a model of a few hundred bytes takes several chunks, and waits for credit.
inline constexpr fl::transfer_limits tiny_transfers{
    .chunk_bytes = 128, .window_bytes_max = 256, .total_bytes_max = 768};

/// A host's folder, and the lives of the process that uses it.
class federated_host {
public:
  federated_host(timeline& time, fl::path folder) : time_{time}, folder_{std::move(folder)} {}

  [[nodiscard]] federated_process& process() { return lives_.back(); }
  [[nodiscard]] const fl::path& folder() const { return folder_; }
  [[nodiscard]] bool has_finished() const {
    return !lives_.empty() && lives_.back().has_quit() && !lives_.back().failure;
  }

  bool spoils_next_write = false;

protected:
  /// Ends the last life, and gives the next, which has no role yet.
  federated_process& next_life(peer_kind kind, const std::string& name,
                               simulated_process::directory listeners);
  /// What a power cut does to a file that has not been flushed.
  void lose_tail(const fl::path& file);
  /// Requires that the file is the beginning of `original`, but for the writes that were spoilt.
  void audit_copy(const fl::path& file, const std::string& original) const;

  timeline& time_;
  fl::path folder_;

private:
  std::deque<federated_process> lives_;
  std::size_t spoilt_writes_ = 0;
};

class simulated_federation;

/// Every round trains and evaluates on all nodes.
class simulated_link : public federated_host {
public:
  static constexpr std::uint32_t rounds = 3;

  explicit simulated_link(simulated_federation& world);

  /// The last life ends here, and this one starts from its disk. A finished link stays so.
  void start();

private:
  [[nodiscard]] std::vector<fl::path> inbox_files() const;
  void audit_inbox();

  simulated_federation& world_;
  std::optional<fl::run_state> state_;
  std::map<fl::path, std::uint64_t> receipts_; ///< The inode of each that has been written.
  std::uint32_t gave_up_round_ = 0;
};

/// Its app adds `step` to the node's own element of the model.
class simulated_node : public federated_host {
public:
  static constexpr float step = 6;

  /// Invites it.
  simulated_node(simulated_federation& world, std::string name, std::size_t element);

  /// The last life ends here, and this one starts from its disk. A finished node stays so.
  void start();
  [[nodiscard]] bool holds_update() const;
  /// The last round that has changed its state.
  [[nodiscard]] std::uint32_t trained() const { return trained_.first; }

  bool fails_next_write = false;
  bool fails_next_task = false;
  /// The rounds in which a fault has given it cause to fail.
  std::set<std::uint32_t> excuses;

private:
  std::string run_task(const std::string& encoded);
  [[nodiscard]] std::vector<fl::path> model_files() const;

  simulated_federation& world_;
  std::string name_;
  std::size_t element_;
  fl::node_settings settings_;
  std::uint32_t round_ = 0;                         ///< Of the last order.
  std::pair<std::uint32_t, std::uint32_t> trained_; ///< The round, and the attempt at it.
  bool may_have_gap_ = false; ///< In its model, where a write failed and later ones did not.
};

class simulated_federation {
public:
  simulated_federation(std::uint64_t seed, std::uint64_t model_elements);
  simulated_federation(const simulated_federation&) = delete;
  simulated_federation& operator=(const simulated_federation&) = delete;
  ~simulated_federation();

  /// Invites it. Its element of the model is its number, counted from 0.
  simulated_node& add_node(const std::string& name);
  /// Runs until the condition holds, and throws `otherwise` if that takes a minute.
  void run_until(const std::function<bool()>& holds, const std::string& otherwise);
  [[nodiscard]] bool has_finished() const;

  timeline time;
  fl::path root;
  fl::tensors initial_model;
  bool is_secure = false;
  std::uint32_t late_nodes = 0; ///< The first round does not wait for so many.
  simulated_link link{*this};
  std::map<std::string, simulated_node> nodes;
  std::map<std::string, std::string> key_names; ///< By node.
  std::map<std::string, std::string> originals; ///< Each model and update, by its hash.
};

} // namespace roost::simulation
