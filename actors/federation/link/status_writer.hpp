#pragma once

#include "actors/channel/hub.hpp"
#include "actors/federation/records/link_folder.hpp"

namespace roost::fl {

/// Has the disk writer keep `status.json` up to date. A failure to write it ends nothing.
class status_writer {
public:
  explicit status_writer(const link_folder& folder) : folder_{folder} {}

  void note_change() { changed_ = true; }
  /// Nothing if there is no change, or a write is under way. So a stalled disk builds up no queue.
  [[nodiscard]] std::optional<time_point> due() const {
    return changed_ && !writing_ ? std::optional{not_before_} : std::nullopt;
  }
  void write(hub& host, run_status current);
  /// Blocks. It is for when the broker has ended.
  void write_here(const run_status& current) const;

private:
  const link_folder& folder_;
  time_point not_before_;
  bool changed_ = false;
  bool writing_ = false;
};

} // namespace roost::fl
