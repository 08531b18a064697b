#pragma once

#include "actors/scheduler/graph/graph.hpp"
#include "messages/wire/journal.hpp"

#include <deque>
#include <map>

namespace roost::scheduler {

/// Cluster-wide queues of objects, by name. An event, a variable and a published dataset are each a
/// queue of at most one. The scheduler holds the items, so they outlast their senders.
///
/// A request is an object that is finished with its answer, as a claim on a lock is. Each item
/// notes its queue and its place there, so a journal saves only the items that change.
class queues {
public:
  /// The most items in all queues together.
  static constexpr std::size_t items_max = 1'000'000;

  queues(graph& tasks, effects& out, peer_id holder) : graph_{tasks}, out_{out}, holder_{holder} {}

  void request(wire::queue_request&& request);
  void withdraw(const wire::withdraw& order);
  /// Puts back what the client has taken and not confirmed. Call it before releasing its objects.
  void client_left(peer_id client);
  /// Notes that a request's object is gone. Called by the graph in the middle of an update.
  void forgotten(object_id id);
  /// Returns whether it changed anything.
  bool settle();

  /// What that request waits for, in words. Empty for any other object.
  [[nodiscard]] std::string describe(object_id id) const;

  [[nodiscard]] std::vector<wire::saved_queue_request> save() const;
  /// Call it once the graph has been restored.
  void restore(const std::vector<wire::saved_queue_request>& saved);

private:
  struct queue {
    std::map<std::int64_t, object_id> items; ///< By their places.
    std::uint32_t capacity = 0;
    std::deque<object_id> writers; ///< Requests that wait, the oldest first.
    std::deque<object_id> readers;
  };

  /// Whether the request's client still wants an answer.
  [[nodiscard]] bool is_open(object_id id) const;
  [[nodiscard]] error fault_in(const wire::queue_request& request) const;
  void enlist(wire::saved_queue_request pending);
  void serve(const wire::queue_name& name);
  bool serve_writer(queue& line);
  bool serve_reader(queue& line);
  void add_item(queue& line, const wire::queue_request& request);
  void drop_item(object_id id);
  std::size_t clear(queue& line);
  void give_back(object_id id);
  [[nodiscard]] wire::outcome outcome_of(object_id item) const;
  void answer(object_id id, wire::outcome outcome);

  graph& graph_;
  effects& out_;
  peer_id holder_; ///< Under this name the scheduler holds the items.
  std::map<wire::queue_name, queue> queues_;
  /// The requests that wait, or that have taken items and have not been released.
  std::map<object_id, wire::saved_queue_request> requests_;
  std::vector<object_id> forgotten_;
  std::size_t item_count_ = 0;
  std::int64_t last_place_ = 0;
};

} // namespace roost::scheduler
