#include "actors/channel/connection/dialler.hpp"

#include "actors/base/log.hpp"
#include "actors/channel/connection/tls.hpp"
#include "actors/channel/session/reasons.hpp"
#include "actors/os/process.hpp"

#include <roost/units.hpp>

#include <algorithm>

namespace roost::channel {

namespace {

using namespace std::chrono_literals;
using std::chrono::nanoseconds;

constexpr nanoseconds back_off_min = 10ms;
constexpr nanoseconds back_off_max = 1s;
/// The head start of each address over the next.
constexpr nanoseconds stagger = 100ms;
/// The timeout of attempts doubles between these, until the listener's liveness timeout is known.
constexpr nanoseconds first_timeout_min = 2s;
constexpr nanoseconds first_timeout_max = 16s;
/// Once one address has proved wrong, the others are tried for this much longer.
constexpr nanoseconds grace = 3s;
constexpr nanoseconds warn_after = 10s;

bool same(const route& a, const route& b) {
  return a.addresses == b.addresses && a.key == b.key && a.key_name == b.key_name &&
         a.expected == b.expected && a.proxy == b.proxy &&
         a.proxy_credentials == b.proxy_credentials;
}

} // namespace

dialler::dialler(channel_end& end, dial_options wishes, const broker_options& options,
                 event_loop& loop)
    : end_{end}, wishes_{std::move(wishes)}, options_{options}, loop_{loop},
      token_{os::random_number()}, began_{loop.now()}, first_timeout_{first_timeout_min} {
  if (wishes_.patience)
    patience_.emplace(*wishes_.patience, began_);
  end_.touch();
}

void dialler::advance() {
  if (end_.connected() || end_.finished() || end_.protocol().over())
    return stop();
  const auto now = loop_.now();
  if (!std::exchange(active_, true))
    back_off_ = back_off_min;
  if (!peer() && patience_ && patience_->has_expired(now))
    return end_.fail(host_lost{
        {},
        fmt::format("no connection within {} ({})", format_time(*wishes_.patience), summary())});
  if (!peer() && now - began_ >= warn_after && !std::exchange(warned_, true))
    log::warn(name_of(options_.self.kind), "still trying to connect ({})", summary());

  for (auto& each : attempts_) {
    if (each.progress() != attempt::stage::done && each.deadline() <= now) {
      each.time_out();
      first_timeout_ = std::min(2 * first_timeout_, first_timeout_max);
    }
  }
  attempts_.remove_if([](const auto& each) { return each.progress() == attempt::stage::done; });
  if (!finding_ && next_round_ <= now)
    find_route();
  while (may_start())
    start_attempt();
  greet();
}

std::optional<time_point> dialler::deadline() const {
  if (!active_)
    return std::nullopt;
  auto earliest = finding_ ? time_point::max() : next_round_;
  if (!peer() && patience_)
    earliest = std::min(earliest, patience_->deadline());
  if (!queue_.empty())
    earliest = std::min(earliest, next_start_);
  for (const auto& each : attempts_)
    earliest = std::min(earliest, each.deadline());
  return earliest;
}

void dialler::stop() {
  if (!std::exchange(active_, false))
    return;
  // A `find` that is under way is left to finish, since dropping it would mean waiting for it.
  attempts_.clear();
  lookups_.clear();
  queue_.clear();
  answers_.clear();
  wrong_since_.reset();
  next_round_ = loop_.now() + back_off_min;
}

void dialler::find_route() {
  const auto found = std::make_shared<route>();
  const auto failure = thrown_by([&] {
    finding_.emplace(
        loop_, background_call::when_dropped::wait, [this, found] { *found = wishes_.find(); },
        [this, found](const error& thrown) {
          finding_.reset();
          if (active_ && !end_.connected())
            begin_round(thrown, std::move(*found));
        });
  });
  if (!failure)
    return;
  // No thread or descriptor was to be had. Holding up the broker is better than losing the peer.
  const auto thrown = thrown_by([&] { *found = wishes_.find(); });
  begin_round(thrown, std::move(*found));
}

void dialler::begin_round(const error& thrown, route found) {
  end_.touch();
  // The jitter keeps the many peers of one listener from coming back in step.
  next_round_ = loop_.now() + back_off_ - back_off_ * static_cast<int>(token_ % 32) / 128;
  back_off_ = std::min(2 * back_off_, back_off_max);
  if (const auto& liveness = end_.liveness())
    back_off_ = std::min(back_off_, liveness->beat_interval());

  no_route_ = thrown;
  if (!thrown && found.key.size() < key_bytes) {
    no_route_ = access_denied{
        {}, fmt::format("a cluster's key has {} bytes, not {}", key_bytes, found.key.size())};
    if (!peer())
      return end_.fail(no_route_);
  }
  // If no new route was found the last one is used, so a deleted cluster file prevents no resume.
  if (!no_route_ && !same(found, route_)) {
    route_ = std::move(found);
    attempts_.clear();
    lookups_.clear();
    queue_.clear();
    answers_.clear();
    wrong_since_.reset();
  }
  // Give up only now, after the look-up, in case the route was about to change.
  if (const auto reason = verdict())
    return end_.fail(reason);
  if (!grace_is_over())
    for (const auto& address : route_.proxy.empty() ? route_.addresses : std::vector{route_.proxy})
      look_up(address);
}

void dialler::look_up(const std::string& address) {
  const auto failure = thrown_by([&] {
    const auto where = os::split_address(address);
    if (const auto numeric = os::parse_endpoint(where))
      return enqueue(*numeric);
    const auto found = std::make_shared<std::vector<os::endpoint>>();
    lookups_.try_emplace(
        address, loop_, background_call::when_dropped::abandon,
        [where, found] { *found = os::resolve(where); },
        [this, address, found](const error& thrown) {
          lookups_.erase(address);
          answers_.erase(address);
          if (thrown)
            failed(address, thrown);
          for (const auto& each : *found)
            enqueue(each);
          end_.touch();
        });
    answers_.try_emplace(address, answer{.cause = host_lost{{}, "its name is being resolved"}});
  });
  if (failure)
    failed(address, failure);
}

void dialler::enqueue(const os::endpoint& where) {
  const auto address = os::join_address(where.numeric());
  const auto& known =
      answers_.try_emplace(address, answer{.cause = host_lost{{}, "no answer"}}).first->second;
  const auto is_tried = [&](const attempt& each) { return each.address() == address; };
  const auto is_queued = [&](const os::endpoint& each) {
    return os::join_address(each.numeric()) == address;
  };
  if (known.wrong || std::any_of(attempts_.begin(), attempts_.end(), is_tried) ||
      std::any_of(queue_.begin(), queue_.end(), is_queued))
    return;
  queue_.insert(address == last_good_ ? queue_.begin() : queue_.end(), where);
}

bool dialler::may_start() const {
  return !queue_.empty() && (attempts_.empty() || next_start_ <= loop_.now());
}

void dialler::start_attempt() {
  const auto where = queue_.front();
  queue_.pop_front();
  next_start_ = loop_.now() + stagger;
  const auto timeout = end_.liveness() ? end_.liveness()->stall_timeout() : first_timeout_;
  const tls_keys keys{ring_of(route_.key, route_.key_name), route_.key_name};
  attempt::owner& self = *this;
  std::optional<proxy_tunnel> tunnel;
  if (!route_.proxy.empty())
    tunnel.emplace(route_.addresses.at(tunnels_++ % route_.addresses.size()),
                   route_.proxy_credentials);
  if (const auto failure =
          thrown_by([&] { attempts_.emplace_back(loop_, where, keys, timeout, self, tunnel); }))
    failed(os::join_address(where.numeric()), failure);
}

void dialler::greet() {
  const auto first_at = [&](attempt::stage stage) {
    return std::find_if(attempts_.begin(), attempts_.end(),
                        [&](const auto& each) { return each.progress() == stage; });
  };
  // One at a time: two addresses may lead to one listener, which keeps only the later connection.
  const auto ready = first_at(attempt::stage::secured);
  if (ready == attempts_.end() || first_at(attempt::stage::greeting) != attempts_.end())
    return;
  auto hello = end_.protocol().greeting();
  hello.channel = token_;
  hello.expected = expected();
  ready->greet(hello);
}

void dialler::failed(const std::string& address, const error& cause) {
  record(address, {.cause = cause, .wrong = cause.is<access_denied>()});
}

void dialler::answered(const std::string& address, std::shared_ptr<connection> secured,
                       const wire::hello& theirs, std::string_view rest) {
  if (end_.finished())
    return;
  if (expected() != 0 && theirs.id != expected())
    return record(address, {.cause = theirs.refusal ? theirs.refusal
                                                    : lost(peer_of(theirs), "is the wrong peer"),
                            .wrong = true,
                            .is_successor = peer() && peer_of(theirs).kind == peer()->kind});
  if (const auto mismatch = check_versions(options_, theirs))
    return end_.fail(mismatch);
  if (theirs.refusal)
    return end_.fail(theirs.refusal);
  for (auto& each : attempts_)
    each.cancel();
  last_good_ = address;
  end_.connect(std::move(secured), theirs, rest);
}

void dialler::record(const std::string& address, answer what) {
  log::debug(name_of(options_.self.kind), "no connection to {}: {}", address, gist(what.cause));
  if (what.wrong && !wrong_since_)
    wrong_since_ = loop_.now();
  answers_[address] = std::move(what);
  next_start_ = loop_.now();
  end_.note(summary());
  end_.touch();
}

bool dialler::grace_is_over() const {
  return !peer() && wrong_since_ && loop_.now() - *wrong_since_ >= grace;
}

error dialler::verdict() const {
  if (!wrong_since_)
    return {};
  const auto is_wrong = [](const auto& each) { return each.second.wrong; };
  const bool all_wrong = std::all_of(answers_.begin(), answers_.end(), is_wrong);
  if (peer()) {
    // A wrong address proves nothing about a peer that is merely out of reach at another.
    const auto before = answers_.find(last_good_);
    const auto is_successor = [](const auto& each) { return each.second.is_successor; };
    if (all_wrong || (before != answers_.end() && before->second.wrong) ||
        (end_.overdue() && std::ranges::any_of(answers_, is_successor)))
      return lost(peer(),
                  fmt::format("is gone, and another process has its place ({})", summary()));
    return {};
  }
  if (!all_wrong && !(grace_is_over() && attempts_.empty() && queue_.empty() && lookups_.empty()))
    return {};
  const auto is_denied = [](const auto& each) {
    return each.second.cause.template is<access_denied>();
  };
  if (std::any_of(answers_.begin(), answers_.end(), is_denied))
    return access_denied{{}, summary()};
  return host_lost{{}, summary()};
}

std::string dialler::summary() const {
  std::string text = no_route_ ? gist(no_route_) : "";
  for (const auto& [address, what] : answers_)
    text += fmt::format("{}{}: {}", text.empty() ? "" : "; ", address, gist(what.cause));
  return text.empty() ? "no address is known" : text;
}

} // namespace roost::channel
