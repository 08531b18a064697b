#pragma once

#include "messages/wire/jobs.hpp"

#include <filesystem>
#include <set>

namespace roost::scheduler {

/// One run of a detached command, or of one member of its gang.
struct command_run {
  task_id task{};
  std::uint32_t attempt = 0;
  std::uint32_t rank = 0;
};

/// What detached commands have printed: a file for each stream, in a folder for each job. A job is
/// known by the origin that its tasks' ids share. Every call waits for the disk.
class output_files {
public:
  /// If `durable`, a command's output survives a power cut once the command has ended.
  output_files(std::filesystem::path directory, bool durable)
      : directory_{std::move(directory)}, durable_{durable} {}

  /// Gives `storage_failed` if this piece or an earlier one was not kept. It leaves some of the
  /// disk free, since the journal may be on it too.
  [[nodiscard]] error write(const command_run& run, const wire::write_output& piece) const;
  void end(const command_run& run, bool keep) const;
  /// Reads a piece of a command's output. A stream without a file reads as empty.
  [[nodiscard]] wire::job_reply read(const wire::read_output& wanted) const;

  void remove_job(std::uint64_t origin) const;
  /// Removes the directory too, if nothing is left in it.
  void remove_jobs_except(const std::set<std::uint64_t>& origins) const;

private:
  [[nodiscard]] std::filesystem::path folder_of(std::uint64_t origin) const;
  [[nodiscard]] std::filesystem::path file_of(const command_run& run, const char* extension) const;
  [[nodiscard]] error failure_of(const command_run& run) const;
  error note_failure(const command_run& run, const std::string& reason) const;

  std::filesystem::path directory_;
  bool durable_;
};

} // namespace roost::scheduler
