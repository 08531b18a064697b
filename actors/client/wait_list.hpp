#pragma once

#include "actors/client/session_monitor.hpp"
#include "actors/os/threads.hpp"

#include <map>
#include <thread>
#include <unistd.h>

namespace roost {

class known_wait;

/// The waits of all threads on one session. It sums them up in a report for the scheduler: what
/// the process waits for, whether it lends its slot, and whether it can do nothing else meanwhile.
class wait_list {
public:
  /// `expects_answer` says whether a thread waits for something that Roost itself will bring.
  wait_list(client_port& port, std::function<bool()> expects_answer)
      : port_{port}, expects_answer_{std::move(expects_answer)} {}

  /// Notes the thread that delivers what is waited for, and so must never wait itself.
  void served_by_this_thread() { port_thread_ = std::this_thread::get_id(); }
  /// Throws `deadlock` on that thread.
  void refuse_port_thread() const;

  /// Notes that this thread does the process's work, in place of the main thread.
  void work_runs_on_this_thread() { work_thread_ = os::thread_id(); }

  /// Notes a claim on a lock, which any thread may release.
  void add_claim(object_id claim);
  /// Only that thread will release the claim.
  void bind_claim(object_id claim, pid_t thread = os::thread_id());
  void remove_claim(object_id claim);

  [[nodiscard]] bool is_latest_report(std::uint64_t number);
  /// Makes the waits for that future throw; with an empty id, the waits that are for no future.
  void fail(object_id future, const error& why);

private:
  friend class known_wait;

  [[nodiscard]] bool is_heeded() const;
  void check_for_idleness();
  [[nodiscard]] wire::waiting summary() const;
  void report();

  client_port& port_;
  std::function<bool()> expects_answer_;
  std::atomic<std::thread::id> port_thread_;
  std::atomic<pid_t> work_thread_ = ::getpid();
  std::atomic<bool> has_claims_ = false;

  std::mutex mutex_;
  std::vector<known_wait*> waits_;
  std::map<object_id, pid_t> claims_; ///< With the thread that each is bound to, or 0.
  wire::waiting reported_;
  std::uint64_t reviews_ = 0;
  /// Set while all threads outside `waits_` are seen asleep: their count of sleeps, and since when.
  std::optional<std::uint64_t> idle_sleeps_;
  std::uint64_t idle_since_review_ = 0;
  bool is_idle_ = false; ///< They have not stirred while every wait was reviewed.
};

struct wait_terms {
  bool has_time_limit = false;
  bool lends_slot = true;
  /// The slot is lent at once, since what is awaited may need it. Otherwise only if the wait lasts.
  bool is_urgent = false;
  /// False if the thread goes on meanwhile, as an event loop does.
  bool holds_thread = true;
  bool is_for_any = false; ///< For any of several futures, to which more can be added.
  bool is_excused = false; ///< It does not count against the task's time limit.
};

/// One wait, for as long as this object lives. Hold no lock of the session's when you use it.
class known_wait {
public:
  /// Lists up to that many things, the end of any of which ends the wait.
  using description = std::function<std::vector<wire::awaited>(std::size_t most)>;

  known_wait(wait_list& all, wait_terms terms, description describe);
  known_wait(wait_list& all, wait_terms terms, const wire::awaited& only);
  known_wait(const known_wait&) = delete;
  known_wait& operator=(const known_wait&) = delete;
  ~known_wait();

  /// Calls `sleep`, which must return by the time that it is given, until it gives true. False if
  /// the deadline comes first. Throws if the wait is ended as a deadlock, or is interrupted.
  bool run(deadline until, const std::function<bool(time_point)>& sleep);
  /// Brings the report up to date. `run` does so from time to time. Throws as `run` does.
  void review();

private:
  friend class wait_list;

  /// Takes a fresh description, and returns with the list's mutex held.
  std::unique_lock<std::mutex> refresh();

  wait_list& all_;
  const wait_terms terms_;
  const description describe_;
  const pid_t thread_;
  std::size_t most_ = 2;

  // Guarded by the list's mutex.
  std::vector<wire::awaited> awaited_;
  bool is_complete_ = false; ///< `awaited_` leaves nothing out.
  bool is_reported_ = false;
  std::uint64_t last_review_ = 0;
  error failure_;
};

/// While it lives, the calling thread's waits call `check` every 50 ms. What that throws ends them.
class wait_interrupter {
public:
  explicit wait_interrupter(std::function<void()> check);
  wait_interrupter(const wait_interrupter&) = delete;
  wait_interrupter& operator=(const wait_interrupter&) = delete;
  ~wait_interrupter();

  /// As `known_wait::run`, for a wait that the scheduler need not know.
  static bool run(deadline until, const std::function<bool(time_point)>& sleep);

private:
  std::function<void()> check_;
  const wait_interrupter* outer_;
};

} // namespace roost
