#pragma once

#include "actors/channel/hub.hpp"
#include "actors/federation/access/key_table.hpp"

namespace roost::fl {

/// Keeps a link's key table fresh: says when a reading is due, and has the disk writer do it.
class key_reader {
public:
  explicit key_reader(path directory) : directory_{std::move(directory)} {}

  [[nodiscard]] key_ring ring();
  [[nodiscard]] const issued_keys& issued() const { return table_.issued(); }

  /// Nothing while a reading is under way.
  [[nodiscard]] std::optional<time_point> due() const;
  /// Makes the next reading due without the usual interval.
  void hurry() { routine_ = {}; }
  /// Calls back when `issued` is what the folder held after this call, or with the failure.
  void read(hub& host, std::function<void(const error&)> done);

private:
  path directory_;
  key_table table_;
  int under_way_ = 0;
  time_point routine_;
  time_point last_finished_;
};

} // namespace roost::fl
