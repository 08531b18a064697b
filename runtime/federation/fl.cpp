#include "actors/federation/link/link_role.hpp"
#include "actors/federation/storage/disk.hpp"
#include "runtime/federation/fl_command.hpp"
#include "runtime/federation/fl_service.hpp"

#include <algorithm>
#include <cstdio>

namespace roost::fl {

namespace {

using detail::command_runner;

std::multimap<std::string, app_functions>& apps() {
  static auto* const registered = new std::multimap<std::string, app_functions>;
  return *registered;
}

const app_functions& app_named(const std::string& name) {
  if (apps().count(name) > 1)
    refuse("two apps have the name '{}'", name);
  const auto found = apps().find(name);
  if (found == apps().end())
    refuse("the worker has no app '{}'; define it at namespace scope, so that it exists before "
           "roost::init",
           name);
  return found->second;
}

std::string perform_task(const std::string& name, const std::string& input) {
  return perform(app_named(name), input);
}
ROOST_TASK_AS("the node's app", perform_task);

task_runner runner_of(const app& code, int count, const task_options& limits) {
  return [name = code.name(), runner = std::make_shared<detail::workers>(count, limits)](
             const std::string& input, const std::stop_token& cancel) {
    const auto [session, life] = runner->current();
    const auto task = session.submit(perform_task, name, input);
    const std::stop_callback on_cancel{cancel, [&] { task.cancel(); }};
    return runner->outcome_of(task, life);
  };
}

task_runner runner_of(const command& program, const node_options& options) {
  // The node clears this folder away after each task.
  const auto folder = path{options.directory} / "node-files" / "task";
  return [runner = std::make_shared<command_runner>(
              program, folder, path{options.directory} / "command", options.limits)](
             const std::string& input, const std::stop_token& cancel) {
    return perform(runner->as_app(cancel), input);
  };
}

auto start_node(const node_options& options, task_runner run) {
  return detail::start_node({.invitation = options.invitation,
                             .directory = options.directory,
                             .parameters = options.parameters,
                             .patience = options.patience,
                             .run = std::move(run),
                             .share_errors = options.share_errors,
                             .require = options.require,
                             .key = options.key,
                             .proxy = options.proxy});
}

} // namespace

app::app(std::string name, app_functions functions) : name_{std::move(name)} {
  apps().emplace(name_, std::move(functions));
}

void app::answer(const std::string& task_folder) const {
  do
    answer_in_folder(app_named(name_), task_folder);
  while (detail::await_next_task(task_folder));
}

bool running::wait(timeout limit) const {
  return service_->wait(limit);
}

void running::stop() const {
  service_->request_stop();
  if (!in_link_callback())
    service_->wait({});
}

link::link(link_options options) : running{detail::start_link(std::move(options))} {}

const std::vector<std::string>& link::addresses() const {
  return service_->addresses;
}

run_result link::get() const {
  service_->finish();
  return service_->result;
}

node::node(const app& code, const node_options& options)
    : running{start_node(options, runner_of(code, 1, options.limits))} {}

node::node(const command& program, const node_options& options)
    : running{start_node(options, runner_of(program, options))} {}

void node::get() const {
  service_->finish();
}

run_result simulate(const app& code, link_options options, const simulation_options& nodes) {
  const auto whole = detail::start_simulation(std::move(options), nodes,
                                              runner_of(code, nodes.workers, nodes.limits));
  whole->finish();
  return std::move(whole->result);
}

std::function<metric_map(std::uint32_t, const tensors&)>
evaluate_with(const command& program, const std::string& task_folder) {
  return [runner = std::make_shared<command_runner>(program, task_folder, task_folder + "-command",
                                                    task_options{})](std::uint32_t round,
                                                                     const tensors& model) {
    context facts{.round = round};
    return runner->as_app({}).evaluate(model, facts).metrics;
  };
}

} // namespace roost::fl
