#include "actors/scheduler/owners/task_owners.hpp"

#include "actors/scheduler/graph/retry_policy.hpp"

namespace roost::scheduler {

namespace {

/// An ordinary task is rerun by the retry policy.
class client_owner final : public task_owner {
public:
  explicit client_owner(const placement& hosts) : hosts_{hosts} {}

  next failed(task& ran, const error& failure, wire::blame blame, time_point /*now*/) override {
    return !ran.cancel_requested && run_again(ran.extra().retry, ran.from->spec, failure, blame,
                                              hosts_.most_memory_for(*ran.from))
               ? next::run_again
               : next::fail;
  }

private:
  const placement& hosts_;
};

/// A life is not rerun: the actor's supervisor decides whether there is another.
class actor_owner final : public task_owner {
public:
  explicit actor_owner(actor_trees& actors) : actors_{actors} {}

  [[nodiscard]] bool ends_with_client() const override { return false; }

  next failed(task& life, const error& /*failure*/, wire::blame blame,
              time_point /*now*/) override {
    if (blame == wire::blame::drain)
      actors_.excuse(life.id);
    return next::fail;
  }

  next missing(task& life, const error& /*lost*/, time_point /*now*/) override {
    return actors_.has_come_up(life.id) ? next::fail : next::run_again;
  }

private:
  actor_trees& actors_;
};

/// A member is not rerun alone: its gang ends the others, and may start again as a whole.
class gang_owner final : public task_owner {
public:
  explicit gang_owner(gangs& all) : gangs_{all} {}

  [[nodiscard]] bool fails_together() const override { return true; }

  next returned(task& member, time_point now) override {
    return failed(member, {}, wire::blame::none, now);
  }

  next failed(task& member, const error& failure, wire::blame blame, time_point now) override {
    gangs_.member_failed(member.id, failure, blame, now);
    return next::fail;
  }

  next missing(task& member, const error& lost, time_point now) override {
    return failed(member, gangs_.has_started(member.id) ? lost : error{}, wire::blame::outside,
                  now);
  }

private:
  gangs& gangs_;
};

} // namespace

task_owners::task_owners(const placement& hosts, actor_trees& actors, gangs& all_gangs)
    : client_{std::make_unique<client_owner>(hosts)}, actor_{std::make_unique<actor_owner>(actors)},
      gang_{std::make_unique<gang_owner>(all_gangs)} {}

} // namespace roost::scheduler
