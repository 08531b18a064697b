// A store's ledger and its planner of transfers, with holders that stall and die, and a disk that
// fails.

#include "actors/store/ledger.hpp"
#include "actors/store/transfer_planner.hpp"
#include "tests/simulation/seeds.hpp"
#include "tests/simulation/timeline.hpp"

#include <algorithm>

namespace roost::simulation {
namespace {

using namespace std::chrono_literals;
using store::extent;
using store::ledger;
using store::transfer_planner;

/// Memory and disk. Each byte of an object is its number plus its offset.
class simulated_files {
public:
  void write(const extent& place, object_id id, std::uint64_t offset, std::uint64_t size) {
    for (auto at = offset; at < offset + size; ++at)
      bytes_of(place)[at] = static_cast<char>(id.number + at);
  }
  void copy(const extent& from, const extent& to) {
    std::ranges::copy(bytes_of(from), bytes_of(to).begin());
  }
  void wipe(const extent& place) { std::ranges::fill(bytes_of(place), '\0'); }

  bool holds(const extent& place, object_id id) {
    return std::ranges::all_of(bytes_of(place), [next = id.number](char byte) mutable {
      return byte == static_cast<char>(next++);
    });
  }

private:
  std::span<char> bytes_of(const extent& place) {
    auto& file = segments_[place.segment];
    file.resize(std::max(file.size(), place.offset + place.size));
    return std::span{file}.subspan(place.offset, place.size);
  }

  std::map<store::segment_id, std::string> segments_;
};

class store_world {
public:
  explicit store_world(std::uint64_t seed) : time_{seed} {
    for (peer_id id = 1; id <= 3; ++id)
      holders_.try_emplace(id, holder{++last_channel_, ordered_link{time_}});
  }

  std::uint64_t run() {
    const auto strike = [this](std::uint64_t count, void (store_world::*event)()) {
      time_.strike(count, 300ms, [this, event] {
        (this->*event)();
        settle();
      });
    };
    strike(150, &store_world::read_something);
    strike(40, &store_world::free_something);
    strike(time_.below(10), &store_world::reset);
    strike(time_.below(5), &store_world::stall);
    strike(time_.below(3), &store_world::lose_a_holder);
    strike(time_.below(3), &store_world::fail_a_write);
    time_.run_for(1min);
    require(fetches_.empty(), "a fetch never ended");
    for (const auto id : books_.held())
      books_.free(id);
    settle();
    time_.run_for(1min);
    require(planner_.idle() &&
                books_.segments() + books_.resident_bytes() + books_.spilled_bytes() == 0,
            "something has leaked");
    return time_.fingerprint();
  }

private:
  static constexpr std::uint64_t memory_limit = 1000;

  struct holder {
    channel_id channel; ///< 0 once it has died.
    ordered_link link;
  };
  struct fetch {
    store::room_id room = 0;
    std::uint64_t written = 0;
  };

  static std::uint64_t size_of(object_id id) { return id.number == 1 ? 1200 : id.number * 7; }
  static std::vector<wire::holder> holders_of(object_id id) {
    return {{.peer = 1 + id.number % 3}, {.peer = 1 + (id.number + 1) % 3}};
  }
  object_id some_object() { return {7, 1 + time_.below(30)}; }
  holder& some_holder() { return holders_.at(1 + time_.below(holders_.size())); }

  // The workload.

  void read_something() {
    const auto id = some_object();
    if (books_.place_of(id) != nullptr)
      return read(id);
    planner_.want({id, size_of(id), holders_of(id)});
    if (!fetches_.contains(id))
      fetches_[id] = {.room = books_.ask(size_of(id))};
  }

  void read(object_id id) {
    books_.pin(id);
    time_.after(time_.up_to(20ms), [this, id, place = *books_.place_of(id)] {
      require(files_.holds(place, id), "a pinned object was moved, freed or overwritten");
      books_.unpin(id);
      settle();
    });
  }

  void free_something() {
    const auto id = some_object();
    books_.free(id);
    end_fetch(id);
  }

  // The faults.

  void reset() {
    if (auto& one = some_holder(); one.channel != 0)
      planner_.closed(std::exchange(one.channel, ++last_channel_));
  }
  void stall() { (time_.one_in(3) ? disk_ : some_holder().link).stall(time_.up_to(100ms)); }
  void lose_a_holder() {
    const auto id = 1 + time_.below(holders_.size());
    holders_.at(id).channel = 0;
    planner_.gone(id);
  }
  void fail_a_write() { write_fails_ = true; }

  // What joins the two machines.

  void settle() {
    const auto step = [this](auto effect) {
      if (effect)
        std::visit([this](const auto& each) { perform(each); }, *effect);
      return effect.has_value();
    };
    while (step(books_.next_effect()) || step(planner_.next_effect())) {
    }
    books_.validate();
    planner_.validate();
    require(books_.resident_bytes() <= memory_limit, "the memory is overbooked");
  }

  void on_disk(std::function<void()> work) {
    disk_.send([this, work = std::move(work)] {
      work();
      settle();
    });
  }

  void end_fetch(object_id id) {
    planner_.end(id);
    if (const auto ended = fetches_.extract(id))
      books_.release(ended.mapped().room);
  }

  std::optional<object_id> fetched_into(store::room_id room) const {
    for (const auto& [id, each] : fetches_)
      if (each.room == room)
        return id;
    return std::nullopt;
  }

  void perform(const ledger::grant& what) {
    on_disk([this, what] {
      if (const auto id = fetched_into(what.room))
        planner_.begin(*id);
    });
  }

  void perform(const ledger::copy_out& what) {
    on_disk([this, what] {
      if (!std::exchange(write_fails_, false)) {
        files_.copy(what.from, what.to);
        books_.spilled(what.spill);
      } else if (const auto id = fetched_into(books_.spill_failed(what.spill))) {
        end_fetch(*id);
      }
    });
  }

  void perform(const ledger::wipe& what) {
    on_disk([this, what] {
      files_.wipe(what.place);
      books_.wiped(what.place);
    });
  }

  void perform(const transfer_planner::give_up& what) {
    for (const auto& each : holders_of(what.id))
      require(holders_.at(each.peer).channel == 0, "an object was given up that a holder has");
    end_fetch(what.id);
  }

  void perform(const transfer_planner::send_pull& what) {
    holders_.at(what.message.to).link.send([this, what] {
      if (holders_.at(what.message.to).channel == what.channel)
        take_chunk(what.channel, what.message);
      settle();
    });
  }

  void take_chunk(channel_id channel, const wire::pull& asked) {
    const wire::chunk answer{.from = asked.to, .transfer = asked.transfer, .offset = asked.offset};
    const auto [action, id] = planner_.chunk(channel, answer, asked.size);
    if (action != transfer_planner::verdict::action::write)
      return;
    const auto room = fetches_.at(id).room;
    on_disk([this, asked, room, place = books_.place_of(room)] {
      files_.write(place, asked.id, asked.offset, asked.size);
      planner_.written(asked.to, asked.size);
      if (!fetched_into(room) || (fetches_.at(asked.id).written += asked.size) < size_of(asked.id))
        return;
      planner_.end(asked.id);
      fetches_.erase(asked.id);
      books_.commit(room, asked.id);
      read(asked.id);
    });
  }

  timeline time_;
  ordered_link disk_{time_};
  simulated_files files_;
  std::map<peer_id, holder> holders_;
  std::map<object_id, fetch> fetches_;
  channel_id last_channel_ = 0;
  bool write_fails_ = false;
  ledger books_{memory_limit,
                {.page_bytes = 8, .whole_bytes_min = 150, .segments_max = 8, .arena_bytes = 3200}};
  transfer_planner planner_{
      100,
      0,
      [this](const wire::holder& one) { return holders_.at(one.peer).channel; },
      {.chunk_bytes = 50, .window_bytes = 200, .owed_bytes_max = 400}};
};

TEST(StoreSimulation, KeepsContentsAndLimitsAndLeaksNothing) {
  simulate(200, [](auto seed) { return store_world{seed}.run(); });
}

} // namespace
} // namespace roost::simulation
