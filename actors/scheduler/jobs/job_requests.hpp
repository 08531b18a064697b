#pragma once

#include "actors/journal/disk.hpp"
#include "actors/scheduler/graph/graph.hpp"
#include "actors/scheduler/jobs/output_files.hpp"

namespace roost::scheduler {

/// Answers the requests of jobs.capnp: it lists the detached jobs, and keeps their output on the
/// scheduler's disk, since no other host is sure to outlast a job. The disk's work is offloaded.
class job_requests {
public:
  using sender = std::function<void(peer_id, wire::message&&)>;

  /// Without a directory, no output is kept.
  job_requests(hub& host, const graph& tasks, const std::string& directory, bool durable,
               sender send);

  /// Sees each client's message before the core does. True if the core need not see it.
  bool take(peer_id client, const wire::message& message, bool is_recovering);
  /// Removes what an earlier scheduler left of jobs that this one does not have.
  void remove_stale_output();
  /// Calls `then` once the disk has done all that was asked of it so far.
  void after_disk(std::function<void()> then);

private:
  [[nodiscard]] std::optional<command_run> run_of(const wire::event& news) const;
  [[nodiscard]] bool has_job(std::uint64_t origin) const;
  void reply(peer_id client, std::uint64_t request, const wire::job_reply& answer) const;
  void offload(std::function<wire::job_reply(const output_files&)> work, peer_id client = 0,
               std::uint64_t request = 0);

  hub& hub_;
  const graph& graph_;
  std::optional<output_files> files_;
  sender send_;
  std::set<object_id> jobs_;
  std::size_t offloaded_ = 0;
};

/// A journal whose commits wait for the jobs' output. A commit tells workers that their messages
/// need not be sent again, so the output in those must be in its files by then.
class journal_after_output : public journal::disk {
public:
  journal_after_output(journal::disk& journal, std::optional<job_requests>& requests)
      : journal_{journal}, job_requests_{requests} {}

  std::string take_contents() override { return journal_.take_contents(); }
  void append(hub& host, std::string commit, std::function<void(const error&)> done) override;
  void finish() override { journal_.finish(); }

private:
  journal::disk& journal_;
  std::optional<job_requests>& job_requests_;
};

} // namespace roost::scheduler
