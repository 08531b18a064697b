#include "actors/nanny/workers/launcher.hpp"

#include "actors/base/log.hpp"
#include "actors/client/port.hpp"
#include "actors/nanny/environments/interpreter.hpp"
#include "actors/store/program_bundle.hpp"

#include <algorithm>

namespace roost::nanny {

launcher::launcher(hub& host, core& decisions, worker_processes& workers, templates& forks,
                   object_store& store, worker_program own, const std::string& local_directory)
    : hub_{host}, core_{decisions}, workers_{workers}, templates_{forks}, store_{store},
      own_{std::move(own)}, cache_{local_directory}, builds_{host, workers, local_directory} {}

void launcher::launch(const spawn_worker& order) {
  const auto& wanted = order.kind.environment;
  if (wanted.program.empty() && wanted.python.version.empty())
    return workers_.spawn(order, own_);
  const auto [waiting, is_first] = waiting_.try_emplace(wanted);
  waiting->second.push_back(order);
  if (wanted.program.empty()) {
    if (is_first)
      look_for_interpreter(wanted, {});
  } else if (!source_of_program(wanted.program))
    conclude(wanted, environment_failed{
                         {}, "this nanny cannot start workers from '" + wanted.program + "'"});
  else if (is_first)
    look_up(wanted, [] {}, true);
}

void launcher::withdraw(worker_id worker) {
  for (auto& [wanted, orders] : waiting_)
    std::erase_if(orders, [&](const auto& order) { return order.worker == worker; });
}

void launcher::look_for_interpreter(const wire::environment& wanted, const std::string& archive) {
  const auto found = std::make_shared<worker_program>();
  hub_.offload(
      helper::launcher, [found, wanted] { *found = find_interpreter(wanted.python); },
      [this, found, wanted, archive](const error& failure) {
        if (failure || archive.empty() || waiting_.at(wanted).empty())
          return conclude(wanted, failure ? result<worker_program>{failure} : *found);
        builds_.ensure(*found, archive, [this, wanted](const result<built_environment>& built) {
          conclude(wanted, built.ok() ? worker_in(built.value(), wanted.python)
                                      : result<worker_program>{built.error()});
        });
      });
}

void launcher::look_up(const wire::environment& wanted, std::function<void()> before,
                       bool may_fetch) {
  const auto found = std::make_shared<std::optional<worker_program>>();
  hub_.offload(
      helper::launcher,
      [found, wanted, cache = cache_, before = std::move(before)] {
        try {
          before();
          *found = cache.find(wanted.program);
        } catch (const std::system_error& failure) {
          throw error{environment_failed{
              {}, std::string{"the program could not be stored: "} + failure.what()}};
        }
      },
      [this, found, wanted, may_fetch](const error& failure) {
        if (!may_fetch) {
          const auto ticket = std::ranges::find(fetches_, wanted, [](auto& x) { return x.second; });
          store_.unpin(ticket->first);
          store_.free(source_of_program(wanted.program).value_or(wire::source{}).id);
          fetches_.erase(ticket);
        }
        if (failure)
          conclude(wanted, failure);
        else if (*found && must_be_built(wanted))
          look_for_interpreter(wanted, (*found)->path);
        else if (*found)
          conclude(wanted, **found);
        else if (may_fetch)
          fetch(wanted);
        else
          conclude(wanted, environment_failed{{}, "the program vanished from the cache"});
      });
}

void launcher::fetch(const wire::environment& wanted) {
  auto source = source_of_program(wanted.program).value_or(wire::source{});
  for (const auto& order : waiting_[wanted])
    source.holders.push_back({.peer = order.tenant});
  log::info("nanny", "program.fetching name={}", wanted.program);
  fetches_[--last_ticket_] = wanted;
  store_.pin(last_ticket_, {std::move(source)});
}

bool launcher::fetches(object_id id) const {
  return std::ranges::any_of(fetches_, [&](const auto& each) {
    return source_of_program(each.second.program).value_or(wire::source{}).id == id;
  });
}

bool launcher::pinned(store_ticket ticket, const wire::location& place) {
  const auto found = fetches_.find(ticket);
  if (found == fetches_.end())
    return false;
  const auto& wanted = found->second;
  look_up(
      wanted,
      [wanted, place, cache = cache_] { cache.add(wanted.program, map_object(place).bytes()); },
      false);
  return true;
}

bool launcher::pin_failed(store_ticket ticket, const pin_failure& why) {
  const auto failed = fetches_.extract(ticket);
  if (failed)
    conclude(failed.mapped(),
             environment_failed{
                 {}, "the program could not be fetched from its client: " + why.cause.message()});
  return !failed.empty();
}

void launcher::conclude(const wire::environment& wanted, const result<worker_program>& program) {
  const auto orders = waiting_.extract(wanted);
  for (const auto& order : orders.mapped()) {
    if (program.ok() && !wanted.python.version.empty())
      templates_.start(order, program.value());
    else if (program.ok())
      workers_.spawn(order, program.value());
    else
      core_.worker_gone(order.worker, {.not_started = program.error()}, hub_.now());
  }
}

} // namespace roost::nanny
