#pragma once

#include "actors/pool/backends/request.hpp"

#include <functional>
#include <string_view>
#include <utility>

namespace roost::pool {

struct batch_job_id {
  std::string number{}; ///< Empty until the batch system has given one.
  std::string site{};   ///< Which of several clusters has the batch job.
};

/// What became of a submission.
struct receipt {
  /// `deferred` is a refusal that will pass, as at a limit on the number of a user's batch jobs.
  enum class verdict : std::uint8_t { accepted, refused, deferred, doubtful };
  verdict outcome = verdict::doubtful;
  batch_job_id id{};
  std::string text{}; ///< The batch system's message, unless it accepted the batch job.
};

enum class batch_job_state : std::uint8_t {
  queued,
  starting, ///< It has a host, where something must happen before its script runs.
  running,
  suspended,
  stuck,   ///< The batch system keeps it, but will not run it unless somebody steps in.
  ending,  ///< It has run, and is being cleared away, which can hang. It may yet be requeued.
  unclear, ///< Between two states, or in one that Roost does not know. It has not ended.
  ended,
  preempted,
};

/// What the batch system says of one batch job.
struct listed_batch_job {
  std::string name{};
  batch_job_id id{};
  batch_job_state state = batch_job_state::unclear;
  std::string reason{};
  std::string estimate{};
};

struct named_batch_job {
  std::string name{};
  batch_job_id id{};
};

struct command_line {
  words arguments{};
  words unset{}; ///< Variables to remove; a name that ends in `_` matches as a prefix.
  words set{};   ///< As NAME=VALUE.
  std::string input{};
};

struct command_result {
  std::optional<int> exit_code{}; ///< None if it was killed, or ran out of time.
  std::string out{};
  std::string err{};
  std::string ending{}; ///< Such as "sbatch ended with exit status 1".

  /// How the command ended and the last of what it printed, for an error message.
  [[nodiscard]] std::string complaint() const;
};

/// What a directive of the user's means to Roost.
struct directive_meaning {
  std::optional<std::uint32_t> gpus{};
  std::optional<std::uint32_t> nodes{};
  std::optional<std::uint32_t> cores{};  ///< On each node,
  std::optional<std::uint64_t> memory{}; ///< like this,
  std::uint64_t memory_per_core = 0;     ///< unless one of these two is given.
  std::uint64_t memory_per_gpu = 0;
  std::string objection{}; ///< Set if a pool cannot use the directive, to say why.
};

/// What the batch job that this process runs in was granted.
struct allocation {
  std::string id{};
  std::uint32_t cores = 0;  ///< On this node; 0 if that is not known.
  std::uint64_t memory = 0; ///< Likewise.
  /// All its nodes, if they are more than this one and this process may start programs on them.
  std::vector<allocated_node> nodes{};
};

/// Gives an environment variable, or empty text.
using variable_reader = std::function<std::string(const char* name)>;

/// All that is particular to one batch system: it builds commands and parses their output, and runs
/// nothing. To add one, implement this in a file and list it in batch_system.cpp.
class batch_system {
public:
  virtual ~batch_system() = default;

  /// Parses a walltime of only digits and punctuation. None if it is not in this system's format.
  [[nodiscard]] virtual std::optional<std::chrono::seconds>
  read_walltime(std::string_view text) const = 0;
  [[nodiscard]] virtual directive_meaning read_directive(const std::string& text) const = 0;

  /// The prefix of a directive in a batch script, such as "#SBATCH".
  [[nodiscard]] virtual std::string marker() const = 0;
  /// The directives by which Roost finds a batch job and its output. `log` is safe in double
  /// quotes.
  [[nodiscard]] virtual words identify(const std::string& name, const std::string& log) const = 0;
  /// The directives that ask for resources, except those that the user's own directives replace.
  [[nodiscard]] virtual words ask_for(const request& wanted) const = 0;
  /// The variable that holds a batch job's end in seconds since 1970, if there is one.
  [[nodiscard]] virtual std::string end_variable() const { return {}; }

  /// Shell text that gives the batch job's id, inside its script.
  [[nodiscard]] virtual std::string id_in_script() const = 0;
  /// Lines of the script that come before the user's prologue, and after it.
  [[nodiscard]] virtual words opening() const { return {}; }
  [[nodiscard]] virtual words before_nanny() const { return {}; }
  /// False if a batch job sees none of this host's files. It is then given the cluster file at
  /// `mounted_cluster_file`, and `read_log` gives its output.
  [[nodiscard]] virtual bool shares_files() const { return true; }

  /// The command that submits a batch job. `cluster_line` is the cluster file's text.
  [[nodiscard]] virtual command_line submit(const request& wanted, const batch_job_label& label,
                                            const std::string& script,
                                            const std::string& cluster_line) const = 0;
  [[nodiscard]] virtual receipt read_receipt(const command_result& result) const = 0;
  /// The command that lists all of this user's batch jobs, including those that have lately ended.
  [[nodiscard]] virtual command_line query(const request& wanted,
                                           const std::vector<named_batch_job>& known) const = 0;
  /// Parses the output of `query`. None if the query failed.
  [[nodiscard]] virtual std::optional<std::vector<listed_batch_job>>
  read_listing(const command_result& result) const = 0;
  /// The command that says more of a batch job that is `stuck`, or of one that the listing lacks.
  [[nodiscard]] virtual std::optional<command_line>
  inquire(const request& /*wanted*/, const batch_job_id& /*id*/, bool /*is_listed*/) const {
    return std::nullopt;
  }
  /// Parses the output of `inquire` into a state and a reason. None if it says nothing.
  [[nodiscard]] virtual std::optional<listed_batch_job>
  read_inquiry(const command_result& /*result*/, bool /*is_listed*/) const {
    return std::nullopt;
  }
  /// How long after its end `inquire` may still know nothing of a batch job.
  [[nodiscard]] virtual std::chrono::seconds record_delay() const { return {}; }
  [[nodiscard]] virtual command_line read_log(const request& /*wanted*/,
                                              const std::string& /*name*/) const {
    return {};
  }
  /// Whether batch jobs that have ended stay until they are cancelled.
  [[nodiscard]] virtual bool keeps_ended() const { return false; }
  /// The command that cancels either one batch job that has no number, or several of one site
  /// that have numbers.
  [[nodiscard]] virtual command_line
  cancel(const request& wanted, const std::vector<named_batch_job>& batch_jobs) const = 0;

  /// None if the variables are not those of a batch job of this system.
  [[nodiscard]] virtual std::optional<allocation>
  read_allocation(const variable_reader& /*variable*/) const {
    return std::nullopt;
  }
  /// The words that run a program on one node of the allocation. Empty if Roost knows none.
  [[nodiscard]] virtual words launch_on(const allocated_node& /*node*/) const { return {}; }
  /// Whether that program gets the launcher's standard input.
  [[nodiscard]] virtual bool launcher_passes_input() const { return true; }
  /// Shell text that runs `bash -c "$roost_node" roost INDEX` on each of a batch job's nodes, and
  /// waits for them. Empty if batch jobs cannot span nodes.
  [[nodiscard]] virtual std::string launch_on_all(const request& /*wanted*/) const { return {}; }
};

inline constexpr const char* mounted_cluster_file = "/var/run/roost/cluster.json";

/// The supported batch systems, by the `kind` of a pool.
const std::map<std::string, const batch_system*>& batch_systems();

/// The allocation that this process runs in, and its system. Null if there is none.
std::pair<const batch_system*, allocation> own_allocation();

// Helpers for implementations of `batch_system`.

/// Splits the text, and trims white space from each piece.
words split(std::string_view text, char separator);
std::optional<std::uint32_t> whole_number(std::string_view text);
/// The values that the directives give an option, as `--name=V`, `--name V`, `-n V` or `-nV`.
words values_of(const words& directives, const words& spellings);
std::uint64_t mebibytes_for(std::uint64_t bytes);
/// Reads `4G` or `4gb` as binary amounts, and a bare number as so many of `unit`.
std::optional<std::uint64_t> binary_size(std::string_view text, std::uint64_t unit);
/// Reads [[H:]M:]S.
std::optional<std::chrono::seconds> clock_time(std::string_view text);
/// Writes HH:MM:SS.
std::string clock_text(std::chrono::seconds time);
bool holds(std::string_view text, std::string_view part);
/// The receipt of a submission that gave no id. It is deferred if the command's output has one of
/// the `passing` phrases, and doubtful if it has one of the `unsure` ones, or the command did not
/// fail.
receipt failed_receipt(const command_result& result, const words& passing,
                       const words& unsure = {});
/// Whether one of the user's directives asks for GPUs.
bool directs_gpus(const request& wanted);
/// Shell text that waits for the launchers that were started in the background, until one fails.
std::string awaiting_launchers(const request& wanted);

} // namespace roost::pool
