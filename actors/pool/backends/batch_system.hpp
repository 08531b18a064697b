#pragma once

#include "actors/pool/backends/request.hpp"

#include <string_view>
#include <utility>

namespace roost::pool {

struct job_id {
  std::string number{}; ///< Empty until the batch system has told it.
  std::string site{};   ///< Which of several clusters has the job.
};

/// What became of a submission.
struct receipt {
  enum class verdict : std::uint8_t { accepted, refused, doubtful };
  verdict outcome = verdict::doubtful;
  job_id id{};
  std::string text{}; ///< The batch system's words, unless it accepted.
};

enum class standing : std::uint8_t {
  queued,
  running,
  suspended,
  unclear, ///< Between two states, or in one that Roost does not know. It has not ended.
  ended,
  preempted,
};

/// What the batch system says of one job.
struct sighting {
  std::string name{};
  job_id id{};
  standing state = standing::unclear;
  std::string reason{};
  std::string estimate{};
};

struct named_job {
  std::string name{};
  job_id id{};
};

struct command_line {
  words arguments{};
  words unset{}; ///< Variables of the environment; one that ends in `_` stands for all so begun.
  words set{};   ///< As NAME=VALUE.
  std::string input{};
};

struct command_result {
  std::optional<int> exit_code{}; ///< None if it was killed, or ran out of time.
  std::string out{};
  std::string err{};
  std::string ending{}; ///< "sbatch ended with exit status 1"

  /// The ending, and the last of what it printed.
  [[nodiscard]] std::string complaint() const;
};

/// What a directive of the user's means to Roost.
struct directive_meaning {
  std::optional<std::uint32_t> gpus{};
  std::string objection{}; ///< Why a pool cannot have it.
};

/// All that is particular to one batch system: it words commands and reads their output, and runs
/// nothing. To add one, implement this in a file and list it in batch_system.cpp.
class batch_system {
public:
  virtual ~batch_system() = default;

  /// A walltime of only digits and punctuation, if it is in this system's grammar.
  [[nodiscard]] virtual std::optional<std::chrono::seconds>
  read_walltime(std::string_view text) const = 0;
  [[nodiscard]] virtual directive_meaning read_directive(const std::string& text) const = 0;

  /// "#SBATCH"
  [[nodiscard]] virtual std::string marker() const = 0;
  /// The directives by which Roost finds a job and its output. `log` is safe in double quotes.
  [[nodiscard]] virtual words identify(const std::string& name, const std::string& log) const = 0;
  /// The directives that ask for resources, less those that the user's own stand in for.
  [[nodiscard]] virtual words ask_for(const request& wanted) const = 0;
  /// The variable that holds a job's end in seconds since 1970, if there is one.
  [[nodiscard]] virtual std::string end_variable() const { return {}; }

  /// It gets the script as its input.
  [[nodiscard]] virtual command_line submit(const request& wanted) const = 0;
  [[nodiscard]] virtual receipt read_receipt(const command_result& result) const = 0;
  /// Lists all of this user's jobs, also those that have lately ended.
  [[nodiscard]] virtual command_line query(const request& wanted,
                                           const std::vector<named_job>& known) const = 0;
  /// None if the query failed.
  [[nodiscard]] virtual std::optional<std::vector<sighting>>
  read_listing(const command_result& result) const = 0;
  /// Either one job that has no number, or any that have numbers at one site.
  [[nodiscard]] virtual command_line cancel(const request& wanted,
                                            const std::vector<named_job>& jobs) const = 0;
};

/// By the `kind` of a pool.
const std::map<std::string, const batch_system*>& batch_systems();

// For adapters.

/// Each piece is trimmed.
words split(std::string_view text, char separator);
std::optional<std::uint32_t> whole_number(std::string_view text);
/// The values that the directives give an option, as `--name=V`, `--name V`, `-n V` or `-nV`.
words values_of(const words& directives, const words& spellings);
std::uint64_t mebibytes_for(std::uint64_t bytes);

} // namespace roost::pool
