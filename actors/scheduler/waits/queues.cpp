#include "actors/scheduler/waits/queues.hpp"

#include <roost/codec.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace roost::scheduler {

namespace {

using action = wire::queue_action;

template <class T>
wire::outcome value_outcome(const T& value) {
  return {.value = encode(value)};
}

bool brings_item(const wire::queue_request& request) {
  return request.action <= action::create;
}

} // namespace

bool queues::is_open(object_id id) const {
  const auto* x = graph_.find(id);
  return x != nullptr && x->submitter_holds && x->state == task_state::promised;
}

error queues::fault_in(const wire::queue_request& request) const {
  if (!brings_item(request))
    return {};
  const auto* item = graph_.find(request.item);
  if (item == nullptr || !item->available() || (item->extras && item->extras->queue_place != 0))
    return invalid_request{{}, "the item is no finished object, or is in a queue already"};
  if (item->outcome().error)
    return item->outcome().error;
  if (item_count_ >= items_max)
    return limit_exceeded{{}, "the items in all queues and variables", items_max, item_count_ + 1};
  return {};
}

void queues::request(wire::queue_request&& request) {
  const auto id = request.id;
  if (graph_.find(id) != nullptr)
    return;
  graph_.promise(id);
  if (const auto fault = fault_in(request))
    return answer(id, {.error = fault});
  const auto name = request.queue;
  auto& line = queues_[name];
  switch (request.action) {
  case action::replace:
    clear(line);
    [[fallthrough]];
  case action::create:
    answer(id, value_outcome(line.items.empty()));
    if (line.items.empty())
      add_item(line, request);
    break;
  case action::clear:
    answer(id, value_outcome(clear(line)));
    break;
  case action::limit:
    line.capacity = request.count;
    [[fallthrough]];
  case action::size:
    answer(id, value_outcome(line.items.size()));
    break;
  case action::names: {
    std::vector<std::string> names;
    for (const auto& [other, each] : queues_)
      if (other.kind == name.kind && !each.items.empty())
        names.push_back(other.name);
    answer(id, value_outcome(names));
    break;
  }
  default:
    if (request.action == action::take_list && line.capacity > 0 && request.count > line.capacity)
      answer(id, {.error = invalid_request{
                      {}, fmt::format("the queue never holds more than {} items", line.capacity)}});
    else
      enlist({std::move(request)});
  }
  serve(name);
}

void queues::enlist(wire::saved_queue_request pending) {
  const auto& request = pending.request;
  auto& line = queues_[request.queue];
  if (brings_item(request))
    line.writers.push_back(request.id);
  else if (request.action == action::take_list && request.count == 0)
    line.readers.push_front(request.id); // It never waits.
  else
    line.readers.push_back(request.id);
  const auto id = request.id;
  requests_[id] = std::move(pending);
}

void queues::serve(const wire::queue_name& name) {
  const auto found = queues_.find(name);
  if (found == queues_.end())
    return;
  auto& line = found->second;
  while (serve_writer(line) || serve_reader(line)) {
  }
  if (line.items.empty() && line.capacity == 0 && line.writers.empty() && line.readers.empty())
    queues_.erase(found);
}

bool queues::serve_writer(queue& line) {
  if (line.writers.empty())
    return false;
  const auto id = line.writers.front();
  if (is_open(id)) {
    if (line.capacity > 0 && line.items.size() >= line.capacity)
      return false;
    const auto& request = requests_.at(id).request;
    const auto fault = fault_in(request);
    if (!fault)
      add_item(line, request);
    answer(id, fault ? wire::outcome{.error = fault} : value_outcome(true));
  }
  line.writers.pop_front();
  requests_.erase(id);
  return true;
}

bool queues::serve_reader(queue& line) {
  if (line.readers.empty())
    return false;
  const auto id = line.readers.front();
  if (!is_open(id)) {
    line.readers.pop_front();
    requests_.erase(id);
    return true;
  }
  auto& [request, taken] = requests_.at(id);
  const bool is_list = request.action == action::take_list;
  const std::size_t count = !is_list ? 1 : request.count > 0 ? request.count : line.items.size();
  if (line.items.size() < count)
    return false;
  line.readers.pop_front();
  if (request.action == action::read) {
    answer(id, outcome_of(line.items.begin()->second));
    requests_.erase(id);
    return true;
  }
  while (taken.size() < count)
    taken.push_back(line.items.extract(line.items.begin()).mapped());
  if (!is_list) {
    answer(id, outcome_of(taken.front()));
    return true;
  }
  value_encoder futures;
  const auto places = futures.root().list(count);
  for (std::size_t i = 0; i < count; ++i)
    places[i].reference(taken[i]);
  answer(id, {.value = futures.flatten(), .references = taken});
  return true;
}

wire::outcome queues::outcome_of(object_id item) const {
  const auto& outcome = graph_.find(item)->outcome();
  if (outcome.stored_bytes == 0)
    return outcome;
  value_encoder stand_in;
  stand_in.root().input(item);
  return {.value = stand_in.flatten(), .references = {item}};
}

void queues::answer(object_id id, wire::outcome outcome) {
  auto& request = *graph_.find(id);
  graph_.finish(request, std::move(outcome), 0);
  out_.send(id.origin, wire::finished{.id = id, .outcome = request.outcome()});
}

void queues::add_item(queue& line, const wire::queue_request& request) {
  graph_.acquire(holder_, request.item);
  auto& extras = graph_.find(request.item)->extra();
  extras.queue = request.queue;
  extras.queue_place = ++last_place_;
  line.items[last_place_] = request.item;
  ++item_count_;
}

void queues::drop_item(object_id id) {
  auto& extras = graph_.find(id)->extra();
  extras.queue = {};
  extras.queue_place = 0;
  graph_.release(holder_, id);
  --item_count_;
}

std::size_t queues::clear(queue& line) {
  const auto items = std::exchange(line.items, {});
  for (const auto& [place, id] : items)
    drop_item(id);
  return items.size();
}

void queues::give_back(object_id id) {
  const auto gone = requests_.extract(id);
  const auto& [request, taken] = gone.mapped();
  for (const auto item : taken)
    queues_[request.queue].items[graph_.find(item)->extra().queue_place] = item;
  serve(request.queue);
}

void queues::withdraw(const wire::withdraw& order) {
  const auto found = requests_.find(order.id);
  if (found == requests_.end())
    return;
  if (is_open(order.id)) {
    answer(order.id, {.error = wait_timed_out{{}, {}, "it waits for " + describe(order.id)}});
    forgotten(order.id);
  } else if (order.gives_back && !found->second.taken.empty()) {
    give_back(order.id);
  }
}

void queues::client_left(peer_id client) {
  std::vector<object_id> unconfirmed;
  for (const auto& [id, each] : requests_) {
    const auto* object = id.origin == client ? graph_.find(id) : nullptr;
    if (object != nullptr && object->submitter_holds && !each.taken.empty())
      unconfirmed.push_back(id);
    if (object != nullptr)
      graph_.release(client, id); // So that it is handed nothing more.
  }
  for (const auto id : unconfirmed)
    give_back(id);
}

void queues::forgotten(object_id id) {
  if (requests_.contains(id))
    forgotten_.push_back(id);
}

bool queues::settle() {
  const auto ids = std::exchange(forgotten_, {});
  for (const auto id : ids) {
    const auto gone = requests_.extract(id);
    if (!gone)
      continue;
    const auto& [request, taken] = gone.mapped();
    for (const auto item : taken)
      drop_item(item);
    if (const auto line = queues_.find(request.queue); line != queues_.end() && taken.empty())
      std::erase(brings_item(request) ? line->second.writers : line->second.readers, id);
    serve(request.queue);
  }
  return !ids.empty();
}

std::string queues::describe(object_id id) const {
  const auto found = requests_.find(id);
  if (found == requests_.end())
    return {};
  const auto& request = found->second.request;
  const auto subject = fmt::format("the {} '{}'", request.queue.kind, request.queue.name);
  if (request.action == action::read)
    return subject + " to be set";
  if (request.action == action::take_list)
    return fmt::format("{} items from {}", request.count, subject);
  return (brings_item(request) ? "room in " : "an item from ") + subject;
}

std::vector<wire::saved_queue_request> queues::save() const {
  std::vector<wire::saved_queue_request> all;
  for (const auto& [name, line] : queues_) {
    if (line.capacity > 0)
      all.push_back({{.queue = name, .action = action::limit, .count = line.capacity}});
    for (const auto* ids : {&line.writers, &line.readers})
      for (const auto id : *ids)
        all.push_back(requests_.at(id));
  }
  for (const auto& [id, each] : requests_)
    if (!each.taken.empty())
      all.push_back(each);
  return all;
}

void queues::restore(const std::vector<wire::saved_queue_request>& saved) {
  for (const auto& [id, x] : graph_.tasks())
    if (x.extras && x.extras->queue_place != 0) {
      queues_[x.extras->queue].items[x.extras->queue_place] = id;
      last_place_ = std::max(last_place_, x.extras->queue_place);
      ++item_count_;
    }
  for (const auto& each : saved) {
    auto& line = queues_[each.request.queue];
    if (each.request.action == action::limit)
      line.capacity = each.request.count;
    else if (each.taken.empty())
      enlist(each);
    else
      requests_[each.request.id] = each;
    for (const auto item : each.taken)
      line.items.erase(graph_.find(item)->extra().queue_place);
    if (each.request.id && graph_.find(each.request.id) == nullptr)
      forgotten(each.request.id);
  }
}

} // namespace roost::scheduler
