#pragma once

// What an actor's constructor, hooks and methods can do. Elsewhere these throw `invalid_request`.

#include <roost/actor.hpp>

namespace roost {

/// A timer or a monitor of the running actor. It ends with this life, and not with this object.
class cancellable {
public:
  cancellable() = default;
  explicit cancellable(object_id id) : id_{id} {}
  /// No call of it starts after this.
  void cancel() const;

private:
  object_id id_{};
};

namespace detail {
cancellable add_timer(std::function<void()> callback, seconds delay, std::optional<seconds> period);
} // namespace detail

namespace this_actor {

/// Ends this life normally once the running call has been answered.
void stop();
/// Takes a checkpoint after the running call, whatever `checkpoint_every` says.
void checkpoint();

/// Its own handle. An actor that keeps this lives until it is stopped or its client leaves.
template <class T>
actor<T> self() {
  return actor<T>::own(detail::describe_actor<T>().first);
}

/// Runs `function(args...)` as a call after the delay, as in `tell_after(1s, &log::flush, this)`.
template <class Function, class... Args>
cancellable tell_after(seconds delay, Function function, Args... args) {
  return detail::add_timer(std::bind_front(std::move(function), std::move(args)...), delay, {});
}

/// The same once in each period. A turn that comes while the last has not ended is left out.
template <class Function, class... Args>
cancellable tell_every(seconds period, Function function, Args... args) {
  return detail::add_timer(std::bind_front(std::move(function), std::move(args)...), period,
                           period);
}

/// Runs `on_death` as a call for each later death of that actor, or at once if it has ended.
cancellable monitor(const any_actor& other, std::function<void(const actor_death&)> on_death);

} // namespace this_actor
} // namespace roost
