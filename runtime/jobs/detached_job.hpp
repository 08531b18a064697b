#pragma once

#include "messages/wire/protocol.hpp"

#include <roost/client.hpp>

#include <deque>

// Commands that outlive their client. The job is a tree of small values, which the scheduler keeps
// like any others: pages list inputs and refer to their tasks, or refer to further pages. The
// scheduler itself holds the root, whose id is the job's. A client submits at most one job.
namespace roost {

struct job_input {
  std::optional<std::string> text{};
  std::string row_json{};   ///< Set if the input is a row of a table.
  std::uint64_t number = 0; ///< Its place in the input that it came from, counting from 1.
};

/// Flags of `roost run` with their values, as they were typed.
using typed_flags = std::vector<std::pair<std::string, std::string>>;

/// What a job is, apart from its inputs. A job stored in format 1 has no description.
struct job_description {
  command pattern{};                  ///< The command, with its placeholders.
  std::uint32_t gang_size = 0;        ///< If not 0, each command runs as a gang of at most so many.
  std::int64_t submitted_at = 0;      ///< In seconds since 1970.
  std::optional<typed_flags> flags{}; ///< From format 3 on.
};
ROOST_FIELDS(job_description, pattern, gang_size, submitted_at, flags);

/// The detached jobs that have not been forgotten. Throws roost::error.
std::vector<object_id> list_jobs(const client& cluster);

/// Gathers a job's commands, of which none starts unless all have been submitted.
class job_builder {
public:
  /// Throws `limit_exceeded`. With `gang_size_min`, gangs may be as small as that.
  explicit job_builder(job_description about, std::uint32_t gang_size_min = 0);

  /// Adds a command to the job. Throws `invalid_request` for a bad option, and `limit_exceeded`.
  void add(const command& what, const task_options& options, job_input input);
  /// No command starts until these tasks of other jobs have succeeded.
  void start_after(std::vector<any_future> tasks) { awaited_ = std::move(tasks); }
  [[nodiscard]] std::size_t size() const { return tasks_.size(); }
  /// Returns once the scheduler has the job, in its journal if it keeps one. Throws roost::error.
  object_id submit(const client& cluster) &&;

private:
  struct task {
    std::size_t spec;
    std::string arguments;
    job_input input;
    task_id id{};
  };

  void send_tasks(client_session& session, const std::vector<object_id>& gates);
  object_id send_barrier(client_session& session) const;
  [[nodiscard]] any_future put_pages(client_session& session) const;

  std::uint32_t gang_size_min_;
  std::deque<wire::task_spec> specs_; ///< Neighbouring tasks that are alike share one.
  std::vector<any_future> awaited_;
  job_description about_;
  std::deque<task> tasks_;
  std::uint64_t bytes_ = 0;
};

struct job_entry {
  job_input input{};
  any_future task{}; ///< Already done if the task had finished when its page was read.
};

struct job_tally {
  std::uint64_t succeeded = 0;
  std::uint64_t failed = 0;
  std::vector<task_id> unfinished{};
};

/// Goes through a job's tasks in order, a page at a time. Everything here throws roost::error.
class job_reader {
public:
  /// Throws `invalid_request` if the cluster has no such job.
  job_reader(const client& cluster, object_id job);

  [[nodiscard]] std::uint64_t size() const { return size_; }
  [[nodiscard]] const job_description& description() const { return about_; }
  std::optional<job_entry> next();
  /// Counts the outcomes of all entries that `next` has not returned, without waiting for any task.
  job_tally count_rest();

  /// Ends these tasks of the job, and returns once the scheduler knows.
  void cancel(const std::vector<task_id>& tasks) const;
  /// Lets the scheduler drop the job with its outcomes.
  void forget() const;

private:
  void read_page(const any_future& page);

  client_session& session_;
  any_future root_;
  std::uint64_t size_ = 0;
  std::uint64_t entries_read_ = 0;
  bool has_numbers_ = false;
  job_description about_;
  std::vector<any_future> pages_; ///< The pages still to read, the next one last.
  std::deque<job_entry> entries_;
};

} // namespace roost
