#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace roost::pool {

using std::chrono::nanoseconds;
using words = std::vector<std::string>;

class batch_system;

/// How long a pool waits for things.
struct patience {
  nanoseconds idle{};    ///< Before giving up a batch job that no work needs.
  nanoseconds start{};   ///< For a running batch job's nanny to join.
  nanoseconds command{}; ///< For one command of the batch system.
  nanoseconds poll{};    ///< At most, between two status queries,
  nanoseconds poll_min = std::chrono::seconds{1}; ///< and at least.
};

/// One host of an allocation: what a batch system has granted to a batch job.
struct allocated_node {
  std::string name{};
  std::uint32_t index = 0; ///< As the system's own launcher counts.
  std::uint32_t cores = 0;
};

/// A pool's settings, checked. Both a batch job's directives and its nanny's flags are made from
/// them.
struct request {
  std::string name{};
  std::string kind{};
  const batch_system* system = nullptr; ///< Null if batch jobs are child processes.
  std::uint32_t minimum = 0;
  std::uint32_t maximum = 0;

  // What a batch job asks for, on each of its nodes. Zero is whatever its host has, or no limit.
  std::uint32_t nodes = 1;
  std::uint32_t cores = 0;
  std::uint64_t memory = 0;
  std::optional<std::uint32_t> gpus{};
  std::chrono::seconds walltime{0};
  std::string queue{};
  std::string account{};
  words extra_directives{};
  words skipped_directives{};
  words command_options{}; ///< For each of the batch system's commands.
  std::string image{};
  std::string pod_template{};

  // What each of its nannies offers.
  std::uint32_t slots = 0;
  std::uint64_t offered_memory = 0;
  std::map<std::string, double> resources{};
  std::chrono::seconds margin{0}; ///< Between the start of its drain and the end of the walltime.
  nanoseconds lifetime{0};        ///< From the batch job's start to the start of its drain.

  std::string shebang = "#!/usr/bin/env bash";
  words prologue{};
  words epilogue{};
  words wrapper{};           ///< The command that runs the nanny, such as a container's runtime.
  bool is_contained = false; ///< The wrapper's `roost` and Python are preferred to the host's.
  std::string python{};      ///< Runs Python's workers. Under a wrapper, its `roost` is the nanny.
  std::string program{};
  bool program_may_be_on_path = false; ///< A host that lacks `program` looks on its PATH.
  std::string local_directory{};       ///< May use the compute node's environment variables.
  words nanny_flags{};

  words hosts{}; ///< With these, each batch job runs on one of them by way of `ssh`.
  words ssh_options{};
  /// If set, `hosts` are the nodes of this process's own allocation, and its launcher starts them.
  const batch_system* launcher = nullptr;
  std::vector<allocated_node> allocation{};
  bool outlives_scheduler = false; ///< Nannies that are child processes wait for the next one.

  std::string cluster_file{};
  std::string log_directory{};
  patience waits{};
};

/// What sets one batch job of a pool apart from the others.
struct batch_job_label {
  std::string name{}; ///< Unique, and known before the batch system has given an id.
  std::string nanny{};
  std::string host{};
  std::size_t where = 0;
};

} // namespace roost::pool
