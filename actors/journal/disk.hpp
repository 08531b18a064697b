#pragma once

#include "actors/channel/hub.hpp"

namespace roost::journal {

/// The storage that holds a journal.
class disk {
public:
  virtual ~disk() = default;

  /// The journal's bytes, with its generation counted up for this scheduler. Call it only once.
  virtual std::string take_contents() = 0;
  /// Appends a commit. Calls `done` on the broker's thread once the commit would outlast a power
  /// cut, or with why it would not. Only one append may be under way at a time.
  virtual void append(hub& host, std::string commit, std::function<void(const error&)> done) = 0;
  /// Waits for background work, such as a compaction. No commit may be under way.
  virtual void finish() {}
};

/// Makes the directory if need be, and locks it against other schedulers. The journal is compacted
/// now, and whenever most of it is dead. Throws roost::error.
std::unique_ptr<disk> open_state_directory(const std::string& path);

} // namespace roost::journal
