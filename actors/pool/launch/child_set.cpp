#include "actors/pool/launch/child_set.hpp"

#include "actors/base/overloaded.hpp"
#include "actors/os/files.hpp"
#include "actors/os/memory/shared_memory.hpp"
#include "actors/os/process_tree.hpp"

#include <roost/units.hpp>

#include <algorithm>
#include <csignal>
#include <system_error>

namespace roost::pool {

namespace {

std::vector<std::string> environment_for(const command_line& line) {
  auto all = os::current_environment();
  for (const auto& name : line.unset)
    std::erase_if(all, [&](const std::string& each) {
      return each.starts_with(name.ends_with('_') ? name : name + '=');
    });
  for (const auto& each : line.set)
    os::set_variable(all, each.substr(0, each.find('=')), each.substr(each.find('=') + 1), true);
  return all;
}

void kill_session(pid_t leader) {
  os::kill_tree(leader);
  ::kill(-leader, SIGKILL);
}

} // namespace

child_set::~child_set() {
  for (const auto& each : members_)
    if (!each.is_spared || each.deadline)
      kill_session(each.process.pid);
}

void child_set::spare(pid_t child) {
  std::ranges::find(members_, child, [](const member& x) { return x.process.pid; })->is_spared =
      true;
}

pid_t child_set::start(os::spawn_options options, on_end ended) {
  options.new_session = true;
  const auto it = members_.insert(members_.end(), {os::spawn(options), std::move(ended)});
  hub_.watch(it->process.exit_watch.get(), [this, it] {
    hub_.unwatch(it->process.exit_watch.get());
    const auto status = os::reap(it->process.pid);
    const auto tell = std::move(it->ended);
    members_.erase(it);
    if (tell)
      tell(status);
  });
  return it->process.pid;
}

void child_set::set_deadline(pid_t child, time_point when) {
  for (auto& each : members_)
    if (each.process.pid == child)
      each.deadline = earliest(each.deadline, when);
}

void child_set::run(const command_line& line, nanoseconds limit,
                    const std::function<void(const command_result&)>& done) {
  const auto program = line.arguments.front() == "sh" ? "the command" : line.arguments.front();
  try {
    // Files and not pipes: nothing blocks on them, not even a daemon that the command leaves.
    const auto streams = std::make_shared<std::array<os::descriptor, 3>>();
    std::ranges::generate(*streams, [] { return os::make_memory_file("roost-command", 0); });
    const auto& [in, out, err] = *streams;
    os::write_at(in.get(), 0, std::as_bytes(std::span{line.input}));
    const auto ended = [=](std::optional<os::exit_status> status) {
      const auto text = [&](std::size_t stream) {
        return os::read_file(os::shared_path((*streams)[stream].get())).value_or("");
      };
      done({.exit_code = status ? status->exit_code : std::nullopt,
            .out = text(1),
            .err = text(2),
            .ending = program + (status ? " ended with " + os::describe(*status)
                                        : " did not answer within " + format_time(limit))});
    };
    set_deadline(start({.program = line.arguments.front(),
                        .arguments = line.arguments,
                        .environment = environment_for(line),
                        .descriptors = {{0, in.get()}, {1, out.get()}, {2, err.get()}}},
                       ended),
                 hub_.now() + limit);
  } catch (const std::system_error& failure) {
    constexpr int not_run = 127;
    done({.exit_code = not_run, .ending = failure.what()});
  }
}

bool child_set::runs_a_command() const {
  return std::ranges::any_of(members_, [](const member& x) { return x.deadline.has_value(); });
}

std::optional<time_point> child_set::enforce() {
  std::optional<time_point> next;
  for (auto& each : members_) {
    if (each.deadline && *each.deadline <= hub_.now()) {
      each.deadline.reset();
      kill_session(each.process.pid);
      // Report it now, without waiting for its exit, since it may be stuck in the kernel.
      std::exchange(each.ended, {})(std::nullopt);
    }
    next = earliest(next, each.deadline);
  }
  return next;
}

} // namespace roost::pool
