#pragma once

#include "actors/federation/storage/disk.hpp"
#include "messages/wire/federation.hpp"

#include <roost/fl/app.hpp>

namespace roost::fl {

/// `audit.log` in a link's or a node's directory: a line of JSON for each event, with its time. It
/// is only ever appended to, by any thread or process. Failures throw `storage_failed`.
class audit_log {
public:
  explicit audit_log(const path& directory) : file_{directory / "audit.log"} {}

  void write(const char* event, const settings& fields) const;
  void write(const char* event, const std::vector<std::string>& nodes,
             const wire::fl_work& work) const;
  void write(const char* event, const std::string& node, const wire::fl_outcome& outcome) const;
  /// Returns once all lines are on the disk.
  void sync() const { flush(file_); }

private:
  path file_;
};

} // namespace roost::fl
