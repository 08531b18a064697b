#pragma once

#include "actors/federation/records/link_folder.hpp"
#include "actors/federation/storage/audit_log.hpp"

namespace roost::fl {

/// Decides what a link asks of its nodes, one phase after another; the link only moves the bytes.
/// It blocks on the disk and on the user's code, so the link calls it on its helpers.
class round_protocol {
public:
  /// Checks the options, and locks the directory. Throws roost::error.
  explicit round_protocol(link_options options);
  round_protocol(const round_protocol&) = delete;
  round_protocol& operator=(const round_protocol&) = delete;
  virtual ~round_protocol() = default;

  /// Nothing once the run is complete.
  virtual std::optional<phase_plan> open_phase(const node_set& connected) = 0;
  /// What it throws ends the run.
  virtual void close_phase(std::vector<node_result> nodes) = 0;
  /// As `link_folder::commit`.
  [[nodiscard]] virtual bool commit(const std::string& node, const wire::fl_receipt& answer) = 0;
  /// Whether the first phase opens without waiting for nodes to connect.
  [[nodiscard]] virtual bool resumes() const = 0;

  /// An event that closes the open phase at once, or -1.
  [[nodiscard]] virtual int wake_event() const { return -1; }
  /// Called on the link's own thread, so it must not block.
  virtual void note_connection(const std::string& /*node*/, bool /*is_connected*/) {}

  /// Where to listen: a port that was left to chance is the one of the last time.
  [[nodiscard]] std::string listen_address() const;
  void remember(const std::vector<std::string>& addresses);

  [[nodiscard]] const link_options& options() const { return options_; }
  [[nodiscard]] const link_folder& folder() const { return folder_; }
  [[nodiscard]] const audit_log& audit() const { return audit_; }
  /// Why the run has ended before its last round, if it has.
  [[nodiscard]] const std::string& ending() const { return ending_; }

protected:
  link_options options_;
  link_folder folder_;
  os::descriptor lock_;
  audit_log audit_;
  wire::fl_run run_;
  std::string ending_;
};

} // namespace roost::fl
