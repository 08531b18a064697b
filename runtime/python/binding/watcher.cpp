// Waits for any of several futures, and the waits of an event loop.

#include "runtime/python/binding/binding.hpp"
#include "runtime/tasks/waiting.hpp"

#include <unordered_map>

namespace roost::python {

namespace {

/// Gives back futures in the order in which they finish.
class watcher {
public:
  void add(nb::handle object) {
    if (is_withdrawn(object)) {
      withdrawn_.append(object);
      return wake();
    }
    const auto state = state_of(object);
    auto& watched = watched_.get();
    {
      const std::lock_guard held{list_->mutex};
      watched.emplace(state.get(), entry{state, nb::borrow(object)});
    }
    state->session().watch(*state, list_);
    list_->changed.notify_one();
    // A wait that began with no future is unknown to the scheduler, so it begins again.
    if (std::exchange(waits_unknown_, false))
      wake();
  }

  /// Ends the wait that is under way, or the next.
  void wake() {
    const std::lock_guard held{list_->mutex};
    list_->finished.push_back(nullptr);
    list_->changed.notify_all();
  }

  nb::list take(nb::handle limit, bool lends_slot, bool waits_again) {
    const auto until = deadline_from(limit);
    if (!has_news() && (!until || *until > std::chrono::steady_clock::now()))
      await_news({.has_time_limit = until && !waits_again, .lends_slot = lends_slot}, until);
    std::vector<entries::node_type> finished; // Dropped without the mutex.
    {
      const std::lock_guard held{list_->mutex};
      for (auto* each : std::exchange(list_->finished, {}))
        if (auto found = watched_.get().extract(each))
          finished.push_back(std::move(found));
    }
    auto taken = std::exchange(withdrawn_, {});
    for (const auto& each : finished)
      taken.append(each.mapped().object);
    return taken;
  }

private:
  struct entry {
    future_handle state;
    nb::object object;
  };
  using entries = std::unordered_multimap<future_state*, entry>;

  bool has_news() {
    watched_.get();
    const std::lock_guard held{list_->mutex};
    return !list_->finished.empty();
  }

  void await_news(wait_terms terms, deadline until) {
    const auto& watched = watched_.get();
    if (watched.empty()) {
      waits_unknown_ = true;
      with_signals([&] {
        wait_interrupter::run(until, [&](time_point end) { return list_->await_news(end); });
      });
      waits_unknown_ = false;
      return;
    }
    const auto any = watched.begin()->second.state;
    with_signals([&] {
      await_any(*any, *list_, terms, until, [&](std::size_t most) {
        std::vector<future_handle> some;
        const std::lock_guard held{list_->mutex};
        for (auto each = watched.begin(); each != watched.end() && some.size() < most; ++each)
          some.push_back(each->second.state);
        return some;
      });
    });
  }

  std::shared_ptr<completion_list> list_ = std::make_shared<completion_list>();
  /// Changing it takes both the GIL and the list's mutex, so that either is enough to read it.
  process_bound<entries> watched_{entries{}};
  nb::list withdrawn_;
  bool waits_unknown_ = false;
};

/// A coroutine's wait for a future. It lends the task's slot, though the thread goes on.
class coroutine_wait {
public:
  explicit coroutine_wait(nb::handle future) {
    if (is_withdrawn(future))
      return;
    state_.get() = state_of(future);
    auto& state = *state_.get();
    auto& wait = wait_.get();
    without_gil([&] {
      if (!state.done() && state.session().refuse_wait_for_own_call(state))
        return;
      wait.emplace(state.session().waits(), wait_terms{.is_urgent = true, .holds_thread = false},
                   state.session().awaited(state));
    });
  }

  /// A traceback may keep this object, which must not then keep a claim on a lock.
  void end() {
    without_gil([&wait = wait_.get(), &state = state_.get()] {
      wait.reset();
      state.reset();
    });
  }

private:
  process_bound<future_handle> state_; ///< Keeps the session alive.
  process_bound<std::optional<known_wait>> wait_;
};

} // namespace

ROOST_BINDING(module) {
  nb::class_<watcher>{module, "Watcher"}
      .def(nb::init<>())
      .def("add", &watcher::add)
      .def("wake", &watcher::wake)
      .def("take", &watcher::take, nb::arg("timeout").none() = nb::none(),
           nb::arg("lends_slot") = true, nb::arg("waits_again") = false);
  nb::class_<coroutine_wait>{module, "CoroutineWait"}
      .def(nb::init<nb::handle>())
      .def("end", &coroutine_wait::end);
}

} // namespace roost::python
