#pragma once

#include "messages/wire/protocol.hpp"

#include <roost/client.hpp>

#include <deque>

// Commands that outlive their client. The job is a tree of small values, which the scheduler keeps
// like any others: pages list inputs and refer to their tasks, or refer to further pages. The
// scheduler itself holds the root, whose id is the job's.
namespace roost {

struct job_input {
  std::optional<std::string> text{};
  std::string row_json{}; ///< If it is a row of a table.
};

/// Gathers a job's commands, of which none starts unless all have been submitted.
class job_builder {
public:
  /// With a `gang_size`, each command runs as a gang. Throws `invalid_request` for a bad option.
  job_builder(const task_options& options, int gang_size);

  /// Throws `limit_exceeded`.
  void add(const command& what, job_input input);
  [[nodiscard]] std::size_t size() const { return tasks_.size(); }
  /// Returns once the scheduler has the job, in its journal if it keeps one. Throws roost::error.
  object_id submit(const client& cluster) &&;

private:
  struct task {
    std::string program;
    std::string arguments;
    job_input input;
    task_id id{};
  };

  void send_tasks(client_session& session, object_id gate);
  [[nodiscard]] any_future put_pages(client_session& session) const;

  wire::task_spec spec_;
  std::deque<task> tasks_;
  std::uint64_t bytes_ = 0;
};

struct job_entry {
  job_input input{};
  any_future task{}; ///< Done already, if it was when its page was read.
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
  std::optional<job_entry> next();
  /// Reads all that `next` has not given, and waits for no task.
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
  std::vector<any_future> pages_; ///< The next one last.
  std::deque<job_entry> entries_;
};

} // namespace roost
