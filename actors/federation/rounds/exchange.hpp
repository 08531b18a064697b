#pragma once

#include "actors/federation/rounds/round_protocol.hpp"

#include <condition_variable>
#include <deque>

namespace roost::fl {

/// Carries an app's own messages to nodes, and their replies back, for a server such as Flower's
/// that has its own rounds. A node gets its messages one at a time, in order. Any thread may call
/// the first group of functions, which throw roost::error.
class exchange final : public round_protocol {
public:
  struct reply {
    std::uint32_t id = 0;
    tensors contents{};
    error failure{};
  };

  /// It uses the options' directory, address and liveness.
  explicit exchange(link_options options);

  /// Sends the same contents to each node, with that node's own settings. Returns the messages'
  /// ids.
  std::vector<std::uint32_t> send(const tensors& contents,
                                  const std::vector<std::pair<std::string, settings>>& to);
  /// No reply to it is wanted any more.
  void withdraw(std::uint32_t id);
  /// Those that have come, after waiting for one if need be.
  std::vector<reply> receive(seconds limit);
  [[nodiscard]] node_set connected() const;
  /// Tells the nodes that the run is complete.
  void finish();

  std::optional<phase_plan> open_phase(const node_set& connected) override;
  void close_phase(std::vector<node_result> nodes) override;
  [[nodiscard]] bool commit(const std::string& node, const wire::fl_receipt& answer) override;
  [[nodiscard]] bool resumes() const override { return true; }
  [[nodiscard]] int wake_event() const override { return wake_.get(); }
  void note_connection(const std::string& node, bool is_connected) override;

private:
  struct message {
    wire::fl_work work;
    std::string file; ///< In the outbox.
  };

  [[nodiscard]] path outbox() const { return folder_.root() / "outbox"; }

  os::descriptor wake_ = os::make_event();
  phase_plan plan_; ///< Of the open phase.

  mutable std::mutex mutex_; ///< For the rest.
  std::condition_variable replied_;
  std::map<std::string, std::deque<message>> waiting_; ///< By node.
  std::vector<reply> replies_;
  node_set connected_;
  std::set<std::string> files_; ///< Those in the outbox that are complete.
  std::uint32_t last_id_ = 0;
  bool is_finished_ = false;
};

} // namespace roost::fl
