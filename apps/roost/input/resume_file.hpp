#pragma once

#include "actors/os/descriptor.hpp"
#include "apps/roost/output/task_result.hpp"

#include <map>
#include <unordered_map>

namespace roost::cli {

/// The file of `--resume`: the lines that `--json` prints, in the order in which tasks ended.
class resume_file {
public:
  /// Makes the file or reads it, drops a last line that was cut short, and keeps other runs out.
  /// Throws usage_error, and has then changed nothing in it.
  resume_file(const std::string& path, work wanted);
  resume_file(const resume_file&) = delete;
  resume_file& operator=(const resume_file&) = delete;
  ~resume_file();

  /// Throws usage_error if a success in the file was of other work. A line that names no command
  /// may be of any. `row_json` is any row of the table, if there is one.
  void require_same_work(const std::string& row_json) const;
  /// Whether the file has a success for this input that no earlier call has used up. So an input
  /// that is listed three times and has succeeded once runs twice.
  bool take_success(const std::optional<std::string>& input);
  /// Throws spool_error.
  void append(const task_result& result, const output_store& outputs);

  [[nodiscard]] const std::string& name() const { return name_; }

private:
  void read_lines();
  bool read_line(std::string_view line);
  void write(std::string_view bytes);

  std::string name_;
  work work_;
  os::descriptor file_;
  std::uint64_t size_ = 0;
  std::uint64_t line_number_ = 1;
  std::unordered_map<std::string, std::uint64_t> successes_;
  std::map<std::string, std::uint64_t> first_lines_; ///< Each work's first success.
};

} // namespace roost::cli
