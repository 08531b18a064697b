// From a pool's options, as the user gave them, to one request.

#include "runtime/config/pool_checks.hpp"

#include "actors/os/network/sockets.hpp"
#include "actors/pool/backends/batch_system.hpp"
#include "messages/values/edit_distance.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>

namespace roost {

using namespace literals;

namespace {

namespace fs = std::filesystem;
using pool::request;
using pool::words;
using std::chrono::ceil;
using std::chrono::nanoseconds;

constexpr int cores_max = 4096;
constexpr int jobs_max = 10'000;
constexpr std::size_t prologue_bytes_max = 64_KiB;

bool has_control(std::string_view text) {
  return std::ranges::any_of(text, [](unsigned char each) { return each < ' '; });
}

/// The `roost` that this process is, or that lies beside it.
std::string own_command() {
  std::error_code unknown;
  return fs::read_symlink("/proc/self/exe", unknown).replace_filename("roost");
}

class checker {
public:
  checker(const pool_options& given, const cluster_config& whole) : in_{given} {
    out_.name = in_.name.empty() ? in_.kind : in_.name;
    out_.outlives_scheduler = !whole.state.empty();
    out_.cluster_file = fs::absolute(whole.cluster_file).lexically_normal();
    out_.log_directory = whole.log_directory.empty()
                             ? fs::path{out_.cluster_file}.replace_filename("roost-logs")
                             : fs::absolute(whole.log_directory).lexically_normal();
  }

  request run() {
    read_kind();
    read_hosts();
    read_allocation();
    read_pods();
    read_size();
    read_directives();
    read_walltime();
    read_counts();
    read_patience();
    read_script();
    add_wrapper(in_, out_);
    add_nanny_flags(in_, out_);
    return out_;
  }

private:
  void require(bool holds, const char* key, const std::string& otherwise,
               std::optional<std::size_t> item = {}) const {
    if (!holds)
      throw config_fault{out_.name, key, otherwise, item};
  }

  std::uint32_t count(const char* key, int value, int most) const {
    require(value >= 0 && value <= most, key, fmt::format("{} is not from 0 to {}", value, most));
    return static_cast<std::uint32_t>(value);
  }

  void read_kind() {
    words kinds{"local", "ssh", "allocation"};
    for (const auto& [name, system] : pool::batch_systems()) {
      kinds.push_back(name);
      out_.system = name == in_.kind ? system : out_.system;
    }
    require(!in_.kind.empty(), "kind", fmt::format("give one of {}", fmt::join(kinds, ", ")));
    require(std::ranges::count(kinds, in_.kind) > 0, "kind", no_such("kind", in_.kind, kinds));
    out_.kind = in_.kind;
    require(out_.name.size() <= 32 &&
                std::ranges::all_of(out_.name,
                                    [](unsigned char x) {
                                      return x < 128 && (std::isalnum(x) || x == '_' || x == '-');
                                    }) &&
                !out_.name.starts_with('-'),
            "", "its name goes into its jobs', so use up to 32 letters, digits, '_' and '-'");
    for (const auto& [key, given] : {std::pair{"queue", !in_.queue.empty()},
                                     {"account", !in_.account.empty()},
                                     {"job_extra_directives", !in_.job_extra_directives.empty()},
                                     {"job_directives_skip", !in_.job_directives_skip.empty()},
                                     {"nodes", in_.nodes > 1},
                                     {"shebang", !in_.shebang.empty()},
                                     {"job_cpu", in_.job_cpu != 0},
                                     {"job_mem", in_.job_mem != 0}})
      require(!given || out_.system != nullptr, key, "only a batch system has any use for it");
    const bool has_queues = in_.kind != "htcondor" && in_.kind != "kubernetes";
    require(has_queues || in_.queue.empty(), "queue", "this system has no queues");
    require(!has_queues || in_.command_options.empty(), "command_options",
            "only HTCondor and Kubernetes take these; give `job_extra_directives`");
    out_.command_options = in_.command_options;
  }

  void read_hosts() {
    const bool is_ssh = in_.kind == "ssh";
    require(is_ssh != in_.hosts.empty(), "hosts",
            is_ssh ? "list the hosts" : "only a pool of kind 'ssh' has hosts");
    require(is_ssh || in_.ssh_options.empty(), "ssh_options", "this pool does not use ssh");
    for (std::size_t at = 0; at < in_.hosts.size(); ++at) {
      // A ProxyCommand hands the name to a shell.
      const auto& host = in_.hosts[at];
      require(!host.empty() && !host.starts_with('-') && !has_control(host) &&
                  host.find_first_of(" '\"`$\\;&|<>(){},*?") == std::string::npos,
              "hosts", "'" + host + "' is not the name of a host, or USER@HOST", at);
    }
    require(in_.ssh_options.empty() || in_.ssh_options.front().starts_with('-'), "ssh_options",
            R"(give the words of ssh's command line, as in ["-p", "2222"])", 0);
    out_.hosts = in_.hosts;
    out_.ssh_options = in_.ssh_options;
  }

  void read_allocation() {
    if (in_.kind != "allocation")
      return;
    auto [system, granted] = pool::own_allocation();
    require(!granted.nodes.empty(), "kind",
            "this process runs in no Slurm, LSF or PBS job with further nodes; use 'local'");
    out_.launcher = system;
    out_.allocation = std::move(granted.nodes);
    for (const auto& each : out_.allocation)
      out_.hosts.push_back(each.name);
  }

  void read_pods() {
    const bool has_pods = in_.kind == "kubernetes";
    for (const auto& [key, text] : {std::pair{"image", in_.image},
                                    {"pod_template", in_.pod_template},
                                    {"namespace", in_.kube_namespace}})
      require(has_pods || text.empty(), key, "only Kubernetes has it; elsewhere, see `container`");
    if (!has_pods)
      return;
    require(!in_.image.empty() || !in_.pod_template.empty(), "image",
            "name an image that has Roost, here or in a `pod_template`");
    require(in_.account.empty(), "account", "give a serviceAccountName in the `pod_template`");
    require(std::ranges::none_of(out_.name, [](char x) { return x == '_' || std::isupper(x); }) &&
                !out_.name.ends_with('-'),
            "", "a pod's name can hold no capitals and no '_'");
    std::error_code absent;
    require(in_.pod_template.empty() || fs::is_regular_file(in_.pod_template, absent),
            "pod_template", "there is no file " + in_.pod_template);
    out_.image = in_.image;
    out_.pod_template = in_.pod_template.empty() ? "" : fs::absolute(in_.pod_template).string();
    if (!in_.kube_namespace.empty())
      out_.command_options.push_back("--namespace=" + in_.kube_namespace);
  }

  void read_size() {
    out_.cores = count("cores", in_.cores, cores_max);
    if (in_.job_cpu != 0)
      out_.cores = count("job_cpu", in_.job_cpu, cores_max);
    out_.nodes = std::max(count("nodes", in_.nodes, jobs_max), 1U);
    out_.slots = count("processes", in_.processes != 0 ? in_.processes : in_.cores, cores_max);
    if (in_.gpus)
      out_.gpus = count("gpus", *in_.gpus, cores_max);
    require(out_.system == nullptr || in_.cores > 0, "cores", "say how many each job asks for");
    require(out_.system == nullptr || in_.memory > 0, "memory",
            R"(say how much each job asks for, as in "16GB")");
    for (const auto& [key, bytes] : {std::pair{"memory", in_.memory}, {"job_mem", in_.job_mem}})
      require(bytes == 0 || bytes >= 32_MiB, key,
              fmt::format(R"({} is too little for a job; give a unit, as in "16GB")",
                          format_size(bytes)));
    out_.memory = in_.job_mem > 0 ? in_.job_mem : in_.memory;
    out_.offered_memory = in_.job_mem > 0 ? std::min(in_.memory, memory_to_offer(in_.job_mem))
                                          : memory_to_offer(in_.memory);
    out_.resources = in_.resources;
  }

  void read_directives() {
    for (const auto& [key, text] : {std::pair{"queue", in_.queue}, {"account", in_.account}})
      require(!has_control(text) && text.find_first_of("\"\\$`") == std::string::npos, key,
              "a directive cannot hold a line break or any of \" \\ $ `");
    out_.queue = in_.queue;
    out_.account = in_.account;
    out_.skipped_directives = in_.job_directives_skip;
    if (out_.system == nullptr)
      return;
    for (std::size_t at = 0; at < in_.job_extra_directives.size(); ++at) {
      const auto& text = in_.job_extra_directives[at];
      const auto check = [&](bool holds, const std::string& why) {
        require(holds, "job_extra_directives", fmt::format("'{}': {}", text, why), at);
      };
      check((text.starts_with('-') || in_.kind == "htcondor" || in_.kind == "kubernetes") &&
                !has_control(text),
            "give one line that begins with the option, without " + out_.system->marker());
      const auto meaning = out_.system->read_directive(text);
      check(meaning.objection.empty(), meaning.objection);
      check(!meaning.gpus || !in_.gpus || meaning.gpus == out_.gpus,
            fmt::format("it asks for {} GPUs, and `gpus` for {}", meaning.gpus.value_or(0),
                        out_.gpus.value_or(0)));
      out_.gpus = meaning.gpus ? meaning.gpus : out_.gpus;
      check(!meaning.nodes || in_.nodes == 0 || meaning.nodes == out_.nodes,
            fmt::format("`nodes` asks for {}", out_.nodes));
      out_.nodes = std::clamp<std::uint32_t>(meaning.nodes.value_or(out_.nodes), 1, jobs_max);
    }
    out_.extra_directives = in_.job_extra_directives;
    out_.gpus = out_.gpus.value_or(0);
    require(out_.nodes == 1 || !out_.system->launch_on_all(out_).empty(), "nodes",
            "only Slurm, LSF and PBS jobs can span nodes; ask for more jobs");
    check_amounts();
  }

  /// A directive must not ask for less than the nanny offers.
  void check_amounts() const {
    auto cores = out_.cores;
    for (const auto& text : out_.extra_directives)
      cores = out_.system->read_directive(text).cores.value_or(cores);
    for (std::size_t at = 0; at < out_.extra_directives.size(); ++at) {
      const auto& text = out_.extra_directives[at];
      const auto meaning = out_.system->read_directive(text);
      require(meaning.cores.value_or(out_.cores) >= out_.cores, "job_extra_directives",
              fmt::format("'{}' asks for fewer than the {} cores that the nanny offers; lower "
                          "`cores`, or set `job_cpu` to run more tasks than the job has cores",
                          text, out_.cores),
              at);
      const auto bytes = meaning.memory.value_or(meaning.memory_per_core * cores +
                                                 meaning.memory_per_gpu * out_.gpus.value_or(0));
      require(bytes == 0 || bytes >= out_.offered_memory, "job_extra_directives",
              fmt::format("'{}' asks for {} in all, and the nanny offers {}; lower `memory`", text,
                          format_size(bytes), format_size(out_.offered_memory)),
              at);
    }
  }

  void read_walltime() {
    if (in_.walltime.empty())
      return require(in_.drain_margin == 0s, "drain_margin", "it needs a `walltime`");
    auto time = out_.system != nullptr ? out_.system->read_walltime(in_.walltime) : std::nullopt;
    if (!time) {
      const auto parsed = parse_time(in_.walltime);
      require(parsed.ok(), "walltime", parsed ? "" : parsed.error().message());
      time = ceil<std::chrono::seconds>(parsed.value());
    }
    require(*time >= 2s && *time <= std::chrono::years{10}, "walltime",
            "it must be from 2s to 10 years; leave it out for the queue's own limit");
    out_.walltime = *time;
    out_.margin =
        in_.drain_margin != 0s
            ? ceil<std::chrono::seconds>(wait("drain_margin", in_.drain_margin))
            : std::min(*time / 2, std::clamp<std::chrono::seconds>(*time / 10, 15s, 5min));
    require(out_.margin < *time, "drain_margin", "it leaves nothing of the walltime");
    out_.lifetime = *time - out_.margin;
  }

  void read_counts() {
    const bool adapts = in_.minimum || in_.maximum;
    const auto hosts = static_cast<int>(out_.hosts.size());
    const auto most = hosts > 0 ? hosts : jobs_max;
    require(!in_.jobs || !adapts, "jobs", "give either this, or a `minimum` and a `maximum`");
    require(!adapts || in_.maximum || hosts > 0, "minimum", "give a `maximum` too");
    const auto asked = adapts ? in_.maximum.value_or(0) : in_.jobs.value_or(0);
    require(hosts == 0 || asked <= hosts, adapts ? "maximum" : "jobs",
            fmt::format("{} is more than the {} in `hosts`, which run one job each", asked, hosts));
    out_.maximum = adapts ? count("maximum", in_.maximum.value_or(hosts), most)
                          : count("jobs", in_.jobs.value_or(std::max(hosts, 1)), most);
    out_.minimum = adapts
                       ? count("minimum", in_.minimum.value_or(0), static_cast<int>(out_.maximum))
                       : out_.maximum;
  }

  nanoseconds wait(const char* key, seconds time) const {
    require(time >= 1ms && time <= std::chrono::years{10}, key, "it must be from 1ms to 10 years");
    return ceil<nanoseconds>(time);
  }

  void read_patience() {
    wait("death_timeout", in_.death_timeout);
    const seconds usual_start = out_.hosts.empty() ? 10min : 1min;
    const bool is_fixed = in_.poll_interval != 0s;
    out_.waits = {
        // The scheduler hears only after a moment that a nanny has objects.
        .idle = std::max<nanoseconds>(wait("idle_timeout", in_.idle_timeout), 1s),
        .start = wait("start_timeout", in_.start_timeout != 0s ? in_.start_timeout : usual_start),
        .command = wait("command_timeout", in_.command_timeout),
        .poll = wait("poll_interval", is_fixed ? in_.poll_interval : 30s),
        .poll_min = wait("poll_interval", is_fixed ? in_.poll_interval : 5s)};
  }

  void read_script() {
    const auto lines = fmt::format("{}\n{}", fmt::join(in_.job_script_prologue, "\n"),
                                   fmt::join(in_.job_script_epilogue, "\n"));
    require(lines.size() <= prologue_bytes_max && lines.find('\0') == std::string::npos,
            "job_script_prologue",
            "with the epilogue, it must be text of at most 64 KiB; `source` a longer one");
    read_shebang();
    out_.epilogue = in_.job_script_epilogue;
    for (const auto& [key, text] : {std::pair{"program", in_.program},
                                    {"interface", in_.interface},
                                    {"local_directory", in_.local_directory}})
      require(!has_control(text) && text.size() < 4096, key, "it must be one short line of text");
    const auto cores = static_cast<std::uint32_t>(in_.cores);
    if (out_.slots > 0 && cores / out_.slots > 1)
      out_.prologue.push_back(
          fmt::format("export OMP_NUM_THREADS={0} MKL_NUM_THREADS={0} OPENBLAS_NUM_THREADS={0}",
                      cores / out_.slots));
    std::ranges::copy(in_.job_script_prologue, std::back_inserter(out_.prologue));
    out_.program_may_be_on_path = in_.program.empty();
    out_.program = in_.program.empty() ? own_command() : in_.program;
    out_.local_directory = in_.local_directory;
  }

  void read_shebang() {
    if (in_.shebang.empty())
      return;
    const auto names_a_shell = [&](const words& shells) {
      return std::ranges::any_of(pool::split(in_.shebang, ' '), [&](const std::string& word) {
        return std::ranges::count(shells, fs::path{word}.filename().string()) > 0;
      });
    };
    require(in_.shebang.starts_with("#!") && !has_control(in_.shebang) &&
                names_a_shell({"bash", "sh", "dash", "ksh", "zsh"}),
            "shebang", "give a line such as '#!/bin/bash -l', for bash, sh, dash, ksh or zsh");
    require(out_.nodes == 1 || names_a_shell({"bash"}), "shebang",
            "the script of a job that spans nodes needs bash");
    out_.shebang = in_.shebang;
  }

  const pool_options& in_;
  request out_;
};

} // namespace

/// The rest is for the nanny, and for the batch system's own process on the node.
std::uint64_t memory_to_offer(std::uint64_t granted) {
  return (granted - std::min(granted / 2, std::max(256_MiB, granted / 20))) / 1_MiB * 1_MiB;
}

std::string config_fault::message() const {
  const auto place = pool.empty() ? key : "pool '" + pool + (key.empty() ? "'" : "', " + key);
  return place.empty() ? what() : place + ": " + what();
}

std::string no_such(std::string_view noun, const std::string& word, const words& known) {
  auto typed = word;
  for (auto& each : typed)
    each = static_cast<char>(std::tolower(static_cast<unsigned char>(each)));
  const auto nearest = std::ranges::min(known, {}, [&](const std::string& each) {
    const bool is_part = typed.size() > 3 && (each.starts_with(typed) || typed.starts_with(each));
    return std::pair{!is_part, edit_distance(typed, each)};
  });
  return fmt::format("there is no {} '{}'; did you mean '{}'?", noun, word, nearest);
}

std::vector<request> check_pools(const cluster_config& config) {
  for (const auto& [key, path] :
       {std::pair{"cluster_file", config.cluster_file}, {"log_directory", config.log_directory}})
    if (has_control(path))
      throw config_fault{"", key, "a path must be one line of text"};
  if (config.cluster_file.empty())
    throw config_fault{"", "cluster_file", "it is empty"};
  try {
    if (!config.contact_address.empty())
      os::split_address(config.contact_address);
  } catch (const std::invalid_argument& fault) {
    throw config_fault{"", "contact_address", fault.what()};
  }
  if (!(config.liveness >= 1ms))
    throw config_fault{"", "liveness", "it must be more than zero"};
  if (config.pools.empty())
    throw config_fault{"", "", "there is no pool; add a table such as [pool.main], with a `kind`"};
  std::vector<request> all;
  for (const auto& each : config.pools) {
    auto checked = checker{each, config}.run();
    if (std::ranges::count(all, checked.name, &request::name) > 0)
      throw config_fault{checked.name, "", "two pools have this name"};
    all.push_back(std::move(checked));
  }
  return all;
}

std::vector<request> requests_of(const cluster_config& config) {
  try {
    return check_pools(config);
  } catch (const config_fault& fault) {
    throw error{invalid_request{{}, fault.message()}};
  }
}

} // namespace roost
