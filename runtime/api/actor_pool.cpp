// Deals items to equal actors.

#include "runtime/tasks/client_parts.hpp"

#include <roost/actor_pool.hpp>
#include <roost/wait.hpp>

#include <deque>
#include <list>

namespace roost {

namespace {

/// One call runs and one waits, so that an actor does not idle between two.
constexpr std::size_t calls_per_member = 2;
constexpr std::size_t window_per_member = 8;
constexpr int resends_max = 3;

/// Whether the call's actor has died, and not because of that call as far as is known.
bool is_blameless(const error& failure) {
  return failure.is<actor_died>() || failure.is<host_lost>();
}

bool is_death(const error& failure) {
  return is_blameless(failure) || failure.is<worker_crashed>() ||
         failure.is<memory_budget_exceeded>() || failure.is<gpu_memory_exceeded>() ||
         failure.is<time_limit_exceeded>();
}

client for_members(const client& cluster) {
  auto options = parts_of(cluster).options;
  if (options.detached || !options.name.empty())
    throw error{invalid_request{{}, "a pool's actors end with it, so none is named or detached"}};
  options.restart = restart_type::temporary;
  options.retries = 0;
  return cluster.options(options);
}

std::size_t count_slots(const client& cluster) {
  std::size_t slots = 0;
  for (const auto& each : cluster.status().hosts)
    slots += each.slots;
  return std::max<std::size_t>(slots, 1);
}

} // namespace

class any_actor_pool::members {
public:
  struct member {
    any_actor actor;
    any_future started;
    bool is_up = false;
    std::vector<any_future> calls{};
  };

  members(const client& cluster, std::size_t size, std::function<any_actor(const client&)> spawn)
      : cluster_{for_members(cluster)}, spawn_{std::move(spawn)},
        size_{size > 0 ? size : count_slots(cluster)} {}

  [[nodiscard]] std::size_t size() const { return size_; }

  /// Throws the error of a constructor, since any other member would meet it too.
  void drop_dead() {
    for (auto each = all_.begin(); each != all_.end();) {
      const auto failure = !each->is_up && each->started.done() ? come_up(*each) : error{};
      bool is_dead = static_cast<bool>(failure);
      std::erase_if(each->calls, [&](const any_future& call) {
        const bool is_done = call.done();
        is_dead = is_dead || (is_done && is_death(call.error()));
        return is_done;
      });
      each = is_dead ? all_.erase(each) : std::next(each);
      if (failure && (all_.empty() || !failure.root_cause().is<unschedulable>()))
        throw error{failure};
      if (failure)
        size_ = all_.size();
    }
  }

  /// The least busy that has fewer calls than that, or null. If none is idle, more start.
  member* with_room(std::size_t calls_max) {
    member* best = nullptr;
    std::size_t up = 0;
    for (auto& each : all_) {
      up += each.is_up ? 1 : 0;
      if (each.is_up && (best == nullptr || each.calls.size() < best->calls.size()))
        best = &each;
    }
    // As many start as are up, so that a short input does not start them all.
    while ((best == nullptr || !best->calls.empty()) &&
           all_.size() < std::clamp<std::size_t>(2 * up, 1, size_)) {
      const auto added = spawn_(cluster_);
      all_.push_back({added, ping(added)});
    }
    return best != nullptr && best->calls.size() < calls_max ? best : nullptr;
  }

  void await_news(std::vector<any_future> sent) const {
    for (const auto& each : all_) {
      sent.insert(sent.end(), each.calls.begin(), each.calls.end());
      if (!each.is_up)
        sent.push_back(each.started);
    }
    detail::wait_for(sent, wait_until::first_done, {});
  }

  void stop() {
    for (; !all_.empty(); all_.pop_back())
      all_.back().actor.stop();
  }

private:
  static error come_up(member& starting) {
    starting.is_up = true;
    return starting.started.error();
  }

  client cluster_;
  std::function<any_actor(const client&)> spawn_;
  std::size_t size_;
  std::list<member> all_;
};

any_actor_pool::any_actor_pool(const client& cluster, std::size_t size,
                               std::function<any_actor(const client&)> spawn)
    : members_{std::make_unique<members>(cluster, size, std::move(spawn))} {}
any_actor_pool::any_actor_pool(any_actor_pool&&) noexcept = default;
any_actor_pool& any_actor_pool::operator=(any_actor_pool&&) noexcept = default;
any_actor_pool::~any_actor_pool() = default;

void any_actor_pool::close() {
  if (const auto all = std::move(members_))
    all->stop();
}

any_future any_actor_pool::ping(const any_actor& member) {
  return any_future{
      any_actor::outgoing{member, ":ping", false}.add([](value_writer to) { to.null(); })};
}

void any_actor_pool::run(const std::function<item()>& next, bool is_ordered,
                         const std::function<void(const any_future&)>& take) {
  struct open_item {
    item call;
    any_future answer{}; ///< Empty while it is not sent.
    int resends = 0;
    bool is_finished = false;
  };
  std::deque<open_item> open;
  for (bool has_more = true; has_more || !open.empty();) {
    if (!members_)
      throw error{invalid_request{{}, "this pool is closed"}};
    while (has_more && open.size() < window_per_member * members_->size())
      if (auto call = next(); (has_more = static_cast<bool>(call)))
        open.push_back({std::move(call)});
    for (auto& each : open)
      if (each.answer.valid() && each.answer.done() && !each.is_finished) {
        each.is_finished = !is_blameless(each.answer.error()) || ++each.resends > resends_max;
        if (!each.is_finished)
          each.answer = {};
      }
    members_->drop_dead();
    std::vector<any_future> sent;
    for (auto& each : open) {
      // One that is sent again does not wait behind another, which could kill its actor too.
      if (auto* member = each.answer.valid()
                             ? nullptr
                             : members_->with_room(each.resends > 0 ? 1 : calls_per_member))
        member->calls.push_back(each.answer = each.call(member->actor));
      if (each.answer.valid() && !each.is_finished)
        sent.push_back(each.answer);
    }
    const auto ready =
        is_ordered ? open.begin() : std::ranges::find_if(open, &open_item::is_finished);
    if (ready != open.end() && ready->is_finished) {
      const auto answer = ready->answer;
      open.erase(ready);
      take(answer);
    } else if (!open.empty()) {
      members_->await_news(std::move(sent));
    }
  }
}

} // namespace roost
