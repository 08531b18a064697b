// Spawning actors and trees of them, and finding them by name.

#include "actors/os/files.hpp"
#include "actors/store/program_bundle.hpp"
#include "actors/worker/calls/actor_executor.hpp"
#include "messages/wire/limits.hpp"
#include "runtime/hosting/connection.hpp"
#include "runtime/tasks/submission.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

namespace roost {

/// A tree's members, as the scheduler last listed them.
class supervision_tree::members {
public:
  members(future_handle its_object, wire::spawned listed, task_options its_options = {})
      : tree{std::move(its_object)}, options{std::move(its_options)}, is_detached{listed.detached},
        all_{std::move(listed.members)} {}

  [[nodiscard]] std::vector<wire::member> known() const {
    const std::lock_guard held{mutex_};
    return all_;
  }
  void note(std::vector<wire::member> all) {
    const std::lock_guard held{mutex_};
    all_ = std::move(all);
  }
  /// Asks the scheduler, since any client may have added children.
  std::vector<wire::member> present() {
    auto answer = tree->session().ask<wire::spawned>(wire::look_up{.member = tree->id()}, {});
    if (!answer.error)
      note(std::move(answer.members));
    return known();
  }

  const future_handle tree;
  const task_options options; ///< Those of the client that started it.
  const bool is_detached;

private:
  mutable std::mutex mutex_;
  std::vector<wire::member> all_;
};

namespace {

constexpr std::size_t depth_max = 32;
/// The type under which a language without static types asks for an actor.
constexpr std::string_view any_type = "*";

[[noreturn]] void refuse(const std::string& reason) {
  throw error{invalid_request{{}, reason}};
}

wire::spawned checked(wire::spawned answer) {
  if (answer.error)
    throw error{answer.error};
  return answer;
}

/// Gives each actor the client's options in place of those that it leaves at their defaults.
void inherit(child_spec& spec, const task_options& from) {
  for (auto& each : spec.children)
    inherit(each, from);
  const auto take = [&](auto... fields) {
    const task_options defaults;
    ((spec.options.*fields == defaults.*fields ? void(spec.options.*fields = from.*fields)
                                               : void()),
     ...);
  };
  using x = task_options;
  take(&x::cpus, &x::gpus, &x::memory, &x::memory_max, &x::time_limit, &x::retries, &x::priority,
       &x::workers, &x::resources, &x::allow_other_workers, &x::env, &x::gpu_memory,
       &x::python_environment, &x::mailbox, &x::checkpoint_every, &x::max_concurrency,
       &x::restart_on_exception, &x::shutdown_timeout);
  if (spec.life != nullptr)
    take(&x::restart);
}

/// A tree on its way to the scheduler.
class tree_request {
public:
  tree_request(client_session& session, bool is_detached) : session_{session} {
    request_.detached = is_detached;
    request_.tenant = session.port().on_behalf_of().tenant;
  }

  void add(const child_spec& spec, object_id parent, std::size_t depth) {
    if (depth > depth_max)
      throw error{limit_exceeded{{}, "the depth of a supervision tree", depth_max, depth}};
    const auto& policy = spec.options.supervision;
    const auto id = session_.mint_id();
    request_.nodes.push_back(
        {.id = id,
         .parent = parent,
         .name = spec.name,
         .restart = static_cast<std::uint32_t>(spec.options.restart),
         .policy = {static_cast<std::uint32_t>(policy.strategy), policy.restarts_max,
                    policy.period.count(), policy.backoff_first.count(),
                    policy.backoff_max.count()}});
    if (spec.life != nullptr)
      return describe_actor(spec, request_.nodes.back());
    for (const auto& each : spec.children)
      add(each, id, depth + 1);
  }

  /// Throws the scheduler's refusal.
  wire::spawned send() {
    // The pieces of two programs must not mingle.
    static std::mutex one_at_a_time;
    const std::lock_guard held{one_at_a_time};
    for (auto& node : request_.nodes)
      run_in(session_.port(), node.spec);
    if (request_.detached)
      send_program();
    for (const auto& node : request_.nodes) {
      session_.announce(node.call.inputs);
      session_.announce(node.call.references);
    }
    return checked(session_.ask<wire::spawned>(std::move(request_), {}));
  }

private:
  void describe_actor(const child_spec& spec, wire::tree_node& node) {
    if (spec.options.mailbox < 1 || spec.options.checkpoint_every < 0)
      refuse("mailbox must be 1 or more, and checkpoint_every 0 or more");
    const auto shutdown = spec.options.shutdown_timeout;
    if (spec.options.max_concurrency < 1 || !(shutdown.count() >= 0))
      refuse("max_concurrency must be 1 or more, and shutdown_timeout 0 or more");
    node.options = {static_cast<std::uint32_t>(spec.options.max_concurrency),
                    spec.options.restart_on_exception,
                    std::chrono::duration_cast<std::chrono::nanoseconds>(
                        std::min<seconds>(shutdown, std::chrono::years{100}))
                        .count()};
    node.spec = spec_for(detail::task_name(spec.life), spec.options);
    if (node.spec.function.empty())
      refuse("an actor cannot be spawned before main has begun");
    node.spec.label = spec.type;
    node.spec.is_actor = true;
    node.mailbox = static_cast<std::uint32_t>(spec.options.mailbox);
    node.checkpoint_every = static_cast<std::uint32_t>(spec.options.checkpoint_every);
    auto& arguments = kept_.emplace_back(encode_arguments(session_, spec.write_arguments));
    node.call = std::move(arguments.call);
  }

  /// The actors may have to start again, on any host, after this client has gone.
  void send_program() {
    std::set<std::string> names;
    for (const auto& node : request_.nodes)
      if (node.spec.is_actor && !node.spec.environment.program.empty())
        names.insert(node.spec.environment.program);
    if (names.empty())
      return;
    const bool is_python = !session_.port().environment().python.version.empty();
    const auto found = is_python ? kept_environment(*names.begin()) : pack_own_program();
    if (names.size() > 1 || !found)
      refuse("detached actors that start together need the same environment, and one that their "
             "own client has made, not a task");
    const auto& program = *found;
    if (!is_python)
      for (auto& node : request_.nodes)
        node.spec.environment.program = program.name;
    const auto size = source_of_program(program.name).value_or(wire::source{}).size;
    for (std::uint64_t at = 0; at < size; at += wire::message_bytes_target) {
      std::string bytes(std::min<std::uint64_t>(wire::message_bytes_target, size - at), '\0');
      os::read_at(program.file.get(), at, std::as_writable_bytes(std::span{bytes}));
      session_.send(wire::program_piece{program.name, std::move(bytes), at == 0});
    }
  }

  client_session& session_;
  wire::spawn request_;
  std::vector<encoded_arguments> kept_;
};

void check_names(const std::vector<child_spec>& children) {
  std::set<std::string_view> names;
  for (const auto& each : children) {
    if (each.name.empty() || each.name.find('/') != std::string::npos)
      refuse("a child needs a name, without a '/'; this one has '" + each.name + "'");
    if (!names.insert(each.name).second)
      refuse("two children of one supervisor are named '" + each.name + "'");
    check_names(each.children);
  }
}

/// Without a type, any member will do. A lone actor and its root share the empty path.
const wire::member* member_at(const std::vector<wire::member>& all, const std::string& path,
                              std::string_view type) {
  const wire::member* found = nullptr;
  for (const auto& each : all)
    if (each.path == path && (found == nullptr || !type.empty()))
      found = &each;
  return found;
}

std::vector<std::string> actor_paths(const std::vector<wire::member>& all) {
  std::vector<std::string> paths;
  for (const auto& each : all)
    if (!each.type.empty())
      paths.push_back(each.path);
  std::ranges::sort(paths);
  return paths;
}

} // namespace

supervision_tree client::spawn_tree(const restart_policy& policy,
                                    std::vector<child_spec> children) const {
  if (options_.name.find('/') != std::string::npos)
    refuse("the name '" + options_.name + "' holds a '/', which sets off a tree's children");
  tree_request request{*session_, options_.detached || !options_.name.empty()};
  request.add(subtree(options_.name, policy, std::move(children)), {}, 0);
  auto listed = request.send();
  auto tree = session_->claim(listed.members.front().id);
  return supervision_tree{
      std::make_shared<supervision_tree::members>(std::move(tree), std::move(listed), options_)};
}

supervision_tree client::supervise(const restart_policy& policy,
                                   std::vector<child_spec> children) const {
  check_names(children);
  for (auto& each : children)
    inherit(each, options_);
  return spawn_tree(policy, std::move(children));
}

supervision_tree client::lookup_tree(const std::string& name) const {
  auto listed = checked(session_->ask<wire::spawned>(wire::look_up{.name = name}, {}));
  auto tree = session_->adopt(listed.members.front().id);
  return supervision_tree{
      std::make_shared<supervision_tree::members>(std::move(tree), std::move(listed), options_)};
}

any_actor any_actor::find_own(std::string_view type) {
  if (this_worker() == nullptr)
    refuse("this_actor::self was called outside an actor");
  const auto id = this_worker()->as_actor().id();
  const auto session = this_worker()->session();
  // A worker runs one actor, so it asks once.
  static const auto listed = checked(session->ask<wire::spawned>(wire::look_up{.member = id}, {}));
  const auto& own = *std::ranges::find(listed.members, id, &wire::member::id);
  if (type != any_type && own.type != type)
    refuse(fmt::format("this actor is a {}, not a {}", own.type, type));
  return {session->actors().link(session->adopt(listed.members.front().id), id, own.mailbox),
          own.retries};
}

void supervision_tree::add(child_spec child, const std::string& path) const {
  check_names({child});
  inherit(child, members_->options);
  tree_request request{members_->tree->session(), members_->is_detached};
  request.add(child, find(path, "").id(), 0);
  members_->note(request.send().members);
}

std::vector<std::string> supervision_tree::paths() const {
  return actor_paths(members_->present());
}

any_actor supervision_tree::find(const std::string& path, std::string_view type) const {
  auto all = members_->known();
  std::optional<wire::member> found;
  if (const auto* known = member_at(all, path, type))
    found = *known;
  // An added child may have ended, and another have taken its name.
  if (!found || found->is_added) {
    all = members_->present();
    if (const auto* present = member_at(all, path, type))
      found = *present;
  }
  if (!found || (!type.empty() && found->type.empty()))
    refuse(fmt::format("the tree has no {} '{}'; it has '{}'", type.empty() ? "member" : "actor",
                       path, fmt::join(actor_paths(all), "', '")));
  if (!type.empty() && type != any_type && found->type != type)
    refuse(fmt::format("that actor is a {}, not a {}", found->type, type));
  return {members_->tree->session().actors().link(members_->tree, found->id, found->mailbox),
          found->retries};
}

actor_monitor supervision_tree::monitor(const std::string& path) const {
  return find(path, "").monitor();
}

void supervision_tree::stop() const {
  find("", "").stop();
}

} // namespace roost
