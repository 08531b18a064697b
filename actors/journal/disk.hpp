#pragma once

#include "actors/channel/hub.hpp"

namespace roost::journal {

/// Where a journal lies.
class disk {
public:
  virtual ~disk() = default;

  /// The journal, with its generation counted up for this scheduler. Asked once.
  virtual std::string take_contents() = 0;
  /// Calls `done` on the broker's thread once the commit would outlast a power cut, or with why it
  /// would not. One is under way at a time.
  virtual void append(hub& host, std::string commit, std::function<void(const error&)> done) = 0;
  /// Waits for work that goes on between commits. No commit may be under way.
  virtual void finish() {}
};

/// Makes the directory if need be, and locks it against other schedulers. The journal is compacted
/// now, and whenever most of it is dead. Throws roost::error.
std::unique_ptr<disk> open_state_directory(const std::string& path);

} // namespace roost::journal
