#pragma once

#include "actors/journal/format.hpp"
#include "actors/scheduler/graph/graph.hpp"

#include <unordered_map>

namespace roost::scheduler {

/// Keeps a journal's record of the graph up to date. An object is written as it is at the commit,
/// however often it has changed since the last.
class graph_records {
public:
  explicit graph_records(graph& tasks) : graph_{tasks} {}

  /// Rebuilds the graph from a journal. `estimate_for` gives tasks of one function a shared
  /// estimate of their duration.
  void restore(const journal::image& saved, const std::function<void(origin&)>& estimate_for);
  void note(const std::vector<persist>& changes);
  void save(journal::changes& out);

private:
  struct saved_origin {
    std::weak_ptr<const origin> alive; ///< It also keeps the address from being used again.
    std::uint64_t number;
  };

  std::uint64_t number_of(const std::shared_ptr<const origin>& from, journal::changes& out);

  graph& graph_;
  std::vector<object_id> changed_;
  std::vector<object_id> erased_;
  std::unordered_map<const origin*, saved_origin> origins_;
  std::uint64_t last_origin_ = 0;
  std::size_t sweep_at_ = 0;
};

} // namespace roost::scheduler
