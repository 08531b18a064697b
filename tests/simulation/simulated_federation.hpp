#pragma once

#include "actors/federation/link/round_tracker.hpp"
#include "actors/federation/node/node_core.hpp"
#include "tests/simulation/timeline.hpp"

#include <deque>
#include <set>

namespace roost::simulation {

/// A file on a simulated disk: how much of it is there, and whether that is what was sent.
struct simulated_file {
  static constexpr std::uint64_t whole_bytes = 5; ///< Each is a chunk.
  fl::file_identity so_far{};
  bool damaged = false;

  void write(const wire::fl_chunk& chunk, bool spoils);
  [[nodiscard]] bool is(const std::string& hash) const {
    return so_far == fl::file_identity{hash, whole_bytes} && !damaged;
  }
};

/// A channel between a node and the link, in which control passes bulk.
class federated_channel {
public:
  struct end {
    std::function<void(const wire::fl_message&)> received;
    std::function<void()> closed;
  };

  /// One end's way to the other.
  class way {
  public:
    way(timeline& time, federated_channel& whole) : control_{time}, bulk_{time}, whole_{whole} {}
    void send(wire::fl_message message);
    /// With `commits`, a commit follows the last chunk.
    void send_file(const std::string& hash, std::uint64_t offset, bool commits);
    void stall(nanoseconds span) { bulk_.stall(span); }
    end receiver;

  private:
    void send(ordered_link& lane, wire::fl_message message);
    ordered_link control_;
    ordered_link bulk_;
    federated_channel& whole_;
  };

  explicit federated_channel(timeline& time) : up{time, *this}, down{time, *this}, time_{time} {}
  /// What is on its way is lost, and each end hears of it in its own time.
  void cut();

  way up;
  way down;

private:
  timeline& time_;
  bool cut_ = false;
};

/// The link's role around a real `round_tracker`. Every round trains and evaluates on all nodes.
class simulated_link {
public:
  static constexpr std::uint32_t rounds = 3;

  simulated_link(timeline& time, std::vector<std::string> roster)
      : time_{time}, roster_{std::move(roster)} {}

  /// The last life ends here, and this one starts from its disk.
  void start();
  /// Returns the link's incarnation.
  std::uint64_t accept(const std::string& node, federated_channel& channel);

  bool spoils_next_write = false;
  /// Each phase that has closed. It is on disk.
  std::vector<std::vector<fl::node_result>> history;

private:
  void act(const std::function<void()>& event);
  void received(const std::string& node, const wire::fl_message& message);
  void open_phase();
  void greet(const std::string& node);
  void offload(std::function<void()> work, std::function<void()> done);
  void perform(const fl::round_tracker::tell& what);
  void perform(const fl::round_tracker::discard& what);
  void perform(const fl::round_tracker::commit& what);

  timeline& time_;
  std::vector<std::string> roster_;
  std::uint64_t incarnation_ = 0;
  lifespan life_;
  ordered_link disk_{time_};
  std::optional<fl::round_tracker> tracker_; ///< While a phase is open.
  std::map<std::string, federated_channel*> channels_;

  std::map<std::string, simulated_file> uploads_;
  std::map<std::string, wire::fl_outcome> receipts_;
};

/// A node's role around a real `node_core`.
class simulated_node {
public:
  simulated_node(timeline& time, std::string name, simulated_link& link)
      : time_{time}, name_{std::move(name)}, link_{link} {}

  /// The last life ends here, and this one starts from its disk.
  void start();
  void reset();
  void stall(nanoseconds span);
  [[nodiscard]] bool holds_update() const { return has_update_file_; }

  bool spoils_next_write = false;
  bool fails_next_write = false;
  bool fails_next_job = false;
  bool has_left = false;
  /// The rounds in which a fault has given it cause to fail.
  std::set<std::uint32_t> excuses;

private:
  void dial();
  void act(const std::function<void()>& event);
  void received(const wire::fl_message& message);
  void perform(const fl::node_core::tell& what);
  void perform(fl::node_core::discard_model /*what*/) { model_ = {}; }
  void perform(const fl::node_core::check_model& what);
  void perform(const fl::node_core::run_job& what);
  void perform(fl::node_core::cancel_job /*what*/) {}
  void perform(const fl::node_core::upload& what);
  void perform(fl::node_core::drop_update /*what*/) { has_update_file_ = false; }
  void perform(fl::node_core::leave /*what*/) { has_left = true; }

  timeline& time_;
  std::string name_;
  simulated_link& link_;
  lifespan life_;
  std::optional<fl::node_core> core_;
  std::deque<federated_channel> channels_;
  std::uint32_t round_ = 0; ///< Of the last order.

  wire::fl_outcome held_;
  bool has_update_file_ = false;
  simulated_file model_;
  std::uint32_t trained_ = 0; ///< The last round that has changed its state.
};

} // namespace roost::simulation
