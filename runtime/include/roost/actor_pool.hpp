#pragma once

#include <roost/client.hpp>

#include <ranges>

namespace roost {

/// A pool, whatever its actors' type. One thread uses it at a time.
class any_actor_pool {
public:
  any_actor_pool(any_actor_pool&&) noexcept;
  any_actor_pool& operator=(any_actor_pool&&) noexcept;
  ~any_actor_pool();

  /// Stops its actors, and waits until they are gone. Without this they end with the pool.
  void close();

protected:
  /// Makes the call for one item. It may be asked again, with another actor.
  using item = std::function<any_future(const any_actor&)>;

  any_actor_pool(const client& cluster, std::size_t size,
                 std::function<any_actor(const client&)> spawn);
  /// `next` gives an empty function after the last item.
  void run(const std::function<item()>& next, bool is_ordered,
           const std::function<void(const any_future&)>& take);

private:
  class members;
  static any_future ping(const any_actor& member);

  std::unique_ptr<members> members_;
};

/// Up to `size` actors `T(args...)` with the client's options, which share the items of an input.
/// With a size of 0, there is one for each slot. They start as items wait, and a dead one is
/// replaced.
template <class T>
class actor_pool : public any_actor_pool {
public:
  template <class... Args>
  actor_pool(const client& cluster, std::size_t size, const Args&... args)
      : any_actor_pool{cluster, size,
                       [... kept = detail::keep_argument(args)](const client& with) -> any_actor {
                         return with.spawn<T>(kept...);
                       }} {}

  /// Calls the method with each item, and hands `take` each call's finished future, in the order
  /// of the items. These may be endless. Throws the error of a constructor that fails.
  template <class Method, std::ranges::input_range Range, class Take>
  void map(Method method, Range&& items, Take take) {
    deal(method, std::forward<Range>(items), true, take);
  }

  /// The same, in the order in which the calls finish.
  template <class Method, std::ranges::input_range Range, class Take>
  void map_unordered(Method method, Range&& items, Take take) {
    deal(method, std::forward<Range>(items), false, take);
  }

private:
  template <class Method, class Range, class Take>
  void deal(Method method, Range&& items, bool is_ordered, Take& take) {
    using answer = typename detail::signature<detail::called_function_t<Method>>::result;
    auto&& all = std::forward<Range>(items);
    auto place = std::ranges::begin(all);
    const auto next = [&]() -> item {
      if (place == std::ranges::end(all))
        return {};
      item call = [method, argument = detail::keep_argument(*place)](const any_actor& member) {
        return any_future{actor<T>{member}.call(method, argument)};
      };
      ++place;
      return call;
    };
    run(next, is_ordered, [&](const any_future& done) { take(answer{done.state()}); });
  }
};

} // namespace roost
