// Handles to actors, their calls and their monitors.

#include "runtime/tasks/submission.hpp"
#include "runtime/tasks/waiting.hpp"

namespace roost {

namespace {

using handle_fields = std::tuple<future<void>, object_id, std::uint32_t, std::uint32_t>;

} // namespace

std::shared_ptr<actor_link> link_of(const any_actor& handle) {
  static_cast<void>(handle.link());
  return handle.link_;
}

actor_link& any_actor::link() const {
  if (!link_)
    throw error{invalid_request{{}, "this handle is empty: no actor stands behind it"}};
  return *link_;
}

object_id any_actor::id() const {
  return link().id();
}

void any_actor::write(value_writer to) const {
  write_value(to, valid() ? std::optional{handle_fields{future<void>{link_->tree()}, id(),
                                                        link_->mailbox(), retries_}}
                          : std::nullopt);
}

any_actor any_actor::read(value_reader from) {
  const auto fields = read_value<std::optional<handle_fields>>(from);
  if (!fields)
    return {};
  const auto& [tree, id, mailbox, retries] = *fields;
  return {tree.state()->session().actors().link(tree.state(), id, mailbox), retries};
}

future_handle any_actor::outgoing::add(const std::function<void(value_writer)>& write) const {
  const auto& link = to.link();
  auto& session = link.session();
  try {
    if (method.empty())
      throw error{invalid_request{
          {}, "this method is not registered; add it to ROOST_ACTOR(type, methods...)"}};
    auto arguments = encode_arguments(session, write);
    queued_call call{.call = {.method = std::string{method},
                              .arguments = std::move(arguments.call.arguments),
                              .holds = !arguments.call.references.empty()},
                     .future = session.mint(),
                     .retries = to.retries_,
                     .is_tell = is_tell};
    call.call.id = call.future->id();
    for (const auto id : arguments.call.inputs)
      call.inputs.push_back(session.held(id));
    for (const auto id : arguments.call.references)
      call.references.push_back(session.held(id));
    auto future = call.future;
    session.actors().call(link, std::move(call));
    return future;
  } catch (const error& failure) {
    if (is_tell)
      throw;
    return session.put(failure);
  }
}

actor_monitor any_actor::monitor() const {
  auto& session = link().session();
  const auto seen = session.actors().deaths_of(*link_);
  // From here on the scheduler is sure to tell.
  session.ask<wire::sync>(wire::sync{}, {});
  return {link_, seen};
}

void any_actor::stop() const {
  end(false);
}

void any_actor::kill() const {
  end(true);
}

void any_actor::end(bool at_once) const {
  auto deaths = monitor();
  auto& session = link_->session();
  const bool is_own = session.port().on_behalf_of().actor == id();
  if (!at_once && !is_own)
    session.actors().await_calls(*link_);
  session.send(wire::stop_actor{id(), at_once});
  while (!is_own && deaths.next().ok()) {
  }
}

result<actor_death> actor_monitor::next(timeout limit) {
  try {
    const auto news = link_->session().actors().next_death(*link_, seen_, deadline_after(limit));
    if (!news)
      return wait_timed_out{
          {}, limit.value_or(seconds{0}), "actor " + to_string(link_->id()) + " has not died"};
    return actor_death{news->death, news->restarts, static_cast<bool>(news->ended)};
  } catch (const error& failure) {
    return failure;
  }
}

} // namespace roost
