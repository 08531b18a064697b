#include "actors/scheduler/control/provision.hpp"

#include "messages/wire/limits.hpp"

#include <roost/units.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <set>

namespace roost::scheduler {

using namespace std::chrono_literals;

namespace {

constexpr nanoseconds review_interval_min = 100ms;
constexpr nanoseconds review_interval_max = 1s;
/// Short tasks ask for one slot for each such amount of work, and not for a slot each.
constexpr std::chrono::duration<double> worth_a_slot = 5s;
/// A nanny starts to count down its walltime a moment before the scheduler does.
constexpr nanoseconds clock_slack = 2s;
/// What a host of unknown size may turn out to have.
constexpr std::uint32_t unknown_slots = 4096;
constexpr std::uint32_t unknown_gpus = 64;
constexpr std::uint64_t unknown_gpu_memory = std::uint64_t{1} << 50;
constexpr const char* walltime_is_near = "its walltime is nearly over";

host prospect(const pool::pool& from, const pool::place& where) {
  const auto& wanted = from.wanted();
  wire::offer offer{.slots = wanted.slots > 0 ? wanted.slots : unknown_slots,
                    .memory = wanted.offered_memory > 0 ? wanted.offered_memory : UINT64_MAX};
  offer.gpus.resize(wanted.gpus.value_or(unknown_gpus));
  offer.gpu_models.resize(offer.gpus.size(), {.memory = unknown_gpu_memory});
  for (const auto& [name, amount] : wanted.resources)
    offer.resources.push_back({name, amount});
  offer = where.offer.value_or(offer);
  offer.name = where.nanny;
  offer.pool = wanted.name;
  host made{0, std::move(offer)};
  if (from.lifetime() > 0s)
    made.time_left = from.lifetime();
  return made;
}

/// How many such tasks the host could run at once, given that it fits one.
double room(const host& where, const demand& need, bool one_per_host) {
  if (need.alone || one_per_host)
    return 1;
  const auto by_slots = need.cpus > 0 ? where.offer().slots / need.cpus : unknown_slots;
  return std::max(
      1.0, std::min(static_cast<double>(std::min<std::size_t>(
                        {by_slots, unknown_slots, where.gpus().capacity_for(need.of_gpus())})),
                    need.amounts.count_in(where.offered())));
}

std::string describe_need(const demand& need) {
  return need.describe() + (need.time_limit > 0s ? " for " + format_time(need.time_limit) : "");
}

/// What the host offers, in words, leaving out the amounts that are not known yet.
std::string describe_offer(const host& where) {
  const auto& offer = where.offer();
  demand all{.cpus = offer.slots, .amounts = where.offered()};
  all.amounts.gpus %= std::uint64_t{unknown_gpus} * wire::whole_gpu;
  if (offer.memory == UINT64_MAX)
    all.amounts.memory = 0;
  if (where.time_left != nanoseconds::max())
    all.time_limit = where.time_left;
  auto text = describe_need(all);
  return offer.slots == unknown_slots ? "a host's" + text.substr(text.find(' ')) : text;
}

} // namespace

const host* provision::source::fitting(const demand& need, bool usable) const {
  for (std::size_t where = 0; where < prospects.size(); ++where)
    if (prospects[where].could_fit(need) && !(usable && pool->places()[where].paused()))
      return &prospects[where];
  return nullptr;
}

pool::pool& provision::add(pool::request wanted, const std::string& token,
                           std::uint32_t first_number) {
  hosts_.outlook = [this](const demand& need) { return outlook(need); };
  // Bounds that have been changed in the pool's file since then win.
  const auto saved = std::ranges::find(scaled_, wanted.name, &wire::saved_bounds::pool);
  auto& added = pools_.emplace_back(std::move(wanted), token, first_number);
  if (saved != scaled_.end() && (saved->file_minimum != added.wanted().minimum ||
                                 saved->file_maximum != added.wanted().maximum ||
                                 added.scale(saved->minimum, saved->maximum)))
    scaled_.erase(saved);
  return added;
}

pool::pool* provision::pool_of(const host& where) {
  const auto found =
      std::ranges::find(pools_, where.offer().pool, [](const auto& x) { return x.wanted().name; });
  return found == pools_.end() ? nullptr : &*found;
}

void provision::host_joined(const host& where, time_point now) {
  if (auto* from = pool_of(where))
    from->nanny_joined(where.id(), where.offer(), now);
}

void provision::host_left(const host& where, const std::string& why, time_point now) {
  if (auto* from = pool_of(where)) {
    if (where.draining && where.time_left <= clock_slack)
      from->nanny_spent(where.id(), walltime_is_near, now);
    from->nanny_left(where.id(), where.draining ? "it was drained" : why, now);
  }
}

error provision::scale(const wire::scale& request) {
  std::vector<std::string> names;
  for (auto& each : pools_) {
    const auto& wanted = each.wanted();
    if (wanted.name == request.pool || (request.pool.empty() && pools_.size() == 1)) {
      auto saved = std::ranges::find(scaled_, wanted.name, &wire::saved_bounds::pool);
      if (saved == scaled_.end())
        saved = scaled_.insert(saved, {wanted.name, 0, 0, wanted.minimum, wanted.maximum});
      auto refusal = each.scale(request.minimum, request.maximum);
      saved->minimum = wanted.minimum;
      saved->maximum = wanted.maximum;
      return refusal;
    }
    names.push_back(each.wanted().name);
  }
  if (names.empty())
    return invalid_request{{}, "this cluster has no pools; `roost up` starts one that has"};
  return invalid_request{{},
                         fmt::format("{}; the pools are '{}'",
                                     request.pool.empty()
                                         ? "say which pool"
                                         : "there is no pool '" + request.pool + '\'',
                                     fmt::join(names, "', '"))};
}

std::vector<wire::pool_status> provision::status() const {
  std::vector<wire::pool_status> all;
  std::ranges::transform(pools_, std::back_inserter(all), &pool::pool::status);
  return all;
}

error provision::refusal(const task& ready) const {
  const auto cuts = ready.usage.runs - ready.usage.attempts;
  if (cuts < cuts_max || pools_.empty())
    return {};
  return limit_exceeded{
      {}, "the number of its runs that the end of an allocation cut short", cuts_max - 1, cuts};
}

bool provision::keeps(const host& drained) const {
  return (drained.time_left <= clock_slack ||
          std::ranges::any_of(pools_,
                              [&](const auto& x) { return x.has_given_up(drained.id()); })) &&
         std::ranges::any_of(pools_,
                             [](const auto& x) { return !x.paused() && x.wanted().maximum > 0; }) &&
         std::ranges::all_of(hosts_.hosts(), [](const auto& x) { return x.second.draining; }) &&
         std::ranges::any_of(graph_.tasks(), [&](const auto& x) {
           return std::ranges::count(x.second.holders, drained.id()) > 0;
         });
}

bool provision::may_add_host(const demand& need) const {
  return std::ranges::any_of(pools_, [&](const pool::pool& each) {
    const auto present = std::ranges::count_if(hosts_.hosts(), [&](const auto& x) {
      return !x.second.draining && x.second.offer().pool == each.wanted().name;
    });
    return !each.paused() && present < each.wanted().maximum * each.wanted().nodes &&
           std::ranges::any_of(
               each.places(), [&](const auto& x) { return prospect(each, x).could_fit(need); });
  });
}

std::string provision::outlook(const demand& need) const {
  std::vector<std::string> parts;
  for (const auto& each : pools_)
    if (std::ranges::any_of(each.places(),
                            [&](const auto& x) { return prospect(each, x).could_fit(need); }))
      if (auto text = each.outlook(); !text.empty())
        parts.push_back(std::move(text));
  return fmt::format("{}", fmt::join(parts, "; "));
}

bool provision::review(time_point now) {
  if (pools_.empty())
    return false;
  if (now < next_review_) {
    // A later round of events than the one that was reviewed may have changed anything.
    if (now > next_review_ - review_interval_min)
      deadline_ = next_review_;
    return false;
  }
  next_review_ = now + review_interval_min;
  deadline_ = now + review_interval_max;

  auto all = sources();
  std::vector<want> waiting;
  std::vector<std::pair<want, error>> doomed;
  for (auto& work : wants())
    if (auto why = verdict(work, all))
      doomed.emplace_back(std::move(work), std::move(why));
    else
      waiting.push_back(std::move(work));
  for (auto& each : all)
    count_nannies(each, waiting, now);
  for (const auto& work : waiting)
    share_out(work, all);
  for (const auto& each : all) {
    const auto nodes = each.pool->wanted().nodes;
    const auto busy = std::ranges::count_if(each.nannies, [](auto& x) { return x.second.busy; });
    const auto in_use = (busy + nodes - 1) / nodes;
    // Allow for rounding: ten tenths must not come to two batch jobs.
    const auto more = static_cast<std::uint32_t>(std::ceil(each.more * (1 - 1e-9)));
    each.pool->follow(more > 0 ? each.occupied + more : static_cast<std::uint32_t>(in_use),
                      each.nannies, now);
  }
  fail(doomed, all);
  return true;
}

std::vector<provision::want> provision::wants() {
  std::vector<want> all;
  for (const auto& [need, first, count] : hosts_.backlog()) {
    const auto mean = first->from->estimate->mean();
    all.push_back({*need, std::ceil(static_cast<double>(count) *
                                    std::clamp(mean ? *mean / worth_a_slot : 1.0, 1e-9, 1.0))});
  }
  for (auto& [whole, each, count, one_per_host, description] : gangs_.waiting())
    all.push_back({std::move(each), 1.0 * count, whole, one_per_host, std::move(description)});
  for (auto& each : gangs_.growing())
    all.push_back({std::move(each.each), 1.0 * each.count, nullptr, each.one_per_host});
  const auto& hosts = hosts_.hosts();
  if (std::ranges::all_of(hosts, [](const auto& x) { return x.second.draining; }) &&
      (copies_.has_unplaced() ||
       std::ranges::any_of(hosts, [&](const auto& x) { return keeps(x.second); })))
    all.push_back({.need = {.cpus = 0}, .is_storage = true});
  return all;
}

std::vector<provision::source> provision::sources() {
  std::vector<source> all;
  for (auto& each : pools_) {
    auto& added = all.emplace_back(source{.pool = &each});
    for (const auto& where : each.places())
      added.prospects.push_back(prospect(each, where));
  }
  return all;
}

error provision::verdict(const want& work, const std::vector<source>& all) const {
  if (std::ranges::any_of(hosts_.hosts(),
                          [&](const auto& x) { return x.second.could_fit(work.need); }))
    return group_verdict(work, all);
  workers_unavailable gone;
  bool could_fit = false;
  std::vector<std::string> offers;
  for (const auto& each : all) {
    offers.push_back(fmt::format("{} in pool '{}'", describe_offer(each.prospects.front()),
                                 each.pool->wanted().name));
    if (each.fitting(work.need, false) == nullptr)
      continue;
    if (each.fitting(work.need, true) != nullptr || each.pool->expects_news())
      return group_verdict(work, all);
    could_fit = true;
    std::ranges::move(each.pool->failed_starts(), std::back_inserter(gone.jobs));
  }
  if (could_fit)
    return gone;
  return unschedulable{{}, describe_need(work.need), fmt::format("{}", fmt::join(offers, ", or "))};
}

/// An error if the pools can never hold all of a task's parts at once, though each fits
/// somewhere.
error provision::group_verdict(const want& work, const std::vector<source>& all) const {
  if (work.whole == nullptr)
    return {};
  double total = 0;
  std::map<std::string, double> present;
  for (const auto& [id, where] : hosts_.hosts())
    if (where.could_fit(work.need)) {
      total += room(where, work.need, work.one_per_host);
      present[where.offer().pool] += room(where, work.need, work.one_per_host);
    }
  workers_unavailable gone;
  for (const auto& each : all) {
    const auto& wanted = each.pool->wanted();
    double coming = 0;
    for (std::size_t at = 0; at < each.prospects.size(); ++at)
      if (each.prospects[at].could_fit(work.need) && !each.pool->places()[at].paused())
        coming += room(each.prospects[at], work.need, work.one_per_host) *
                  (wanted.hosts.empty() ? wanted.maximum * wanted.nodes : 1);
    if (each.fitting(work.need, false) == nullptr)
      continue;
    if (wanted.maximum == 0 || (each.pool->paused() && each.pool->expects_news()))
      return {};
    total += std::max(0.0, coming - present[wanted.name]);
    std::ranges::move(each.pool->failed_starts(), std::back_inserter(gone.jobs));
  }
  if (total >= work.count)
    return {};
  if (!gone.jobs.empty())
    return gone;
  return unschedulable{
      {}, work.description, fmt::format("room for {} with every pool at its maximum", total)};
}

void provision::fail(const std::vector<std::pair<want, error>>& doomed,
                     const std::vector<source>& all) {
  if (doomed.empty())
    return;
  const auto error_for = [&](const want& work, const error& why, const task& x) -> error {
    if (work.is_storage || x.state != task_state::ready)
      return work.is_storage && x.state == task_state::placing ? why : error{};
    if (work.whole != nullptr || x.from->traits.runs_in_parts)
      return work.whole == &x ? why : error{};
    // The others of its class may be larger or smaller, so each is judged for itself.
    want own{demand::of(*x.from, x.retry(), work.need.home)};
    return own.need == work.need ? why : verdict(own, all);
  };
  for (auto* x : graph_.select([](const task& each) { return !each.available(); }))
    for (const auto& [work, why] : doomed)
      if (const auto failure = error_for(work, why, *x))
        graph_.fail(*x, failure);
}

/// The nanny that must stay to hold the stored objects. Null if there are none, or another nanny
/// stays anyway.
const host* provision::host_to_keep() const {
  const host* best = nullptr;
  bool has_objects = false;
  for (const auto& [id, where] : hosts_.hosts()) {
    has_objects = has_objects || where.load.objects > 0;
    if (!where.draining && (where.offer().pool.empty() || where.busy_slots() > 0))
      return nullptr;
    if (!where.draining && (best == nullptr || where.load.objects > best->load.objects))
      best = &where;
  }
  return has_objects ? best : nullptr;
}

void provision::count_nannies(source& from, const std::vector<want>& waiting, time_point now) {
  std::set<peer_id> busy;
  for (const auto& [id, held] : hosts_.leases())
    busy.insert(held.where->id());
  const auto* kept = host_to_keep();
  for (const auto& [id, where] : hosts_.hosts()) {
    if (pool_of(where) != from.pool)
      continue;
    const auto* here = &where;
    const bool is_of_use =
        std::ranges::any_of(waiting, [&](const want& x) { return here->could_fit(x.need); });
    const bool too_old =
        !is_of_use && !busy.contains(id) && !where.draining &&
        std::ranges::any_of(waiting, [&](const want& x) {
          return x.need.time_limit > here->time_left && from.fitting(x.need, true) != nullptr;
        });
    if (too_old || (where.draining && where.time_left <= clock_slack)) {
      from.pool->nanny_spent(
          id, too_old ? "too little of its walltime is left for the work" : walltime_is_near, now);
    }
    if (where.draining || from.pool->has_given_up(id))
      continue;
    const bool in_use = busy.contains(id) || kept == here;
    from.nannies[id] = {.busy = in_use};
    from.occupied += busy.contains(id) || !is_of_use ? 1 : 0;
  }
  const auto nodes = from.pool->wanted().nodes;
  from.occupied = (from.occupied + nodes - 1) / nodes;
}

/// Divides waiting work among the pools, filling them in order. A pool with GPUs is not grown for
/// work that needs none, if another pool can serve it.
void provision::share_out(const want& work, std::vector<source>& all) {
  const auto wastes_gpus = [&](const source& x) {
    return work.need.amounts.gpus == 0 && x.pool->wanted().gpus > 0U;
  };
  const auto serves = [&](const source& x) {
    return x.pool->wanted().maximum > 0 && x.fitting(work.need, true) != nullptr;
  };
  const bool has_plain =
      std::ranges::any_of(all, [&](const source& x) { return serves(x) && !wastes_gpus(x); });
  auto left = work.count;
  for (auto& each : all) {
    if (!serves(each) || (has_plain && wastes_gpus(each)))
      continue;
    const auto& fresh = *each.fitting(work.need, true);
    const auto per_batch_job =
        each.pool->wanted().nodes *
        (fresh.offer().slots == unknown_slots ? 1 : room(fresh, work.need, work.one_per_host));
    const auto allowed = 1.0 * each.pool->wanted().maximum - each.occupied - each.more;
    const auto batch_jobs = std::clamp(allowed, 0.0, std::max(left, 0.0) / per_batch_job);
    each.more += batch_jobs;
    left -= batch_jobs * per_batch_job;
  }
}

} // namespace roost::scheduler
