#pragma once

// The side of an actor that runs in its worker.

#include <roost/promise.hpp>
#include <roost/signature.hpp>

#include <string_view>
#include <tuple>

namespace roost::detail {

/// The second parameter makes the global namespace one where ROOST_ACTOR is found.
template <class T, class = ::roost_global_namespace>
struct actor_tag {};

/// Holds for a class that has been given to ROOST_ACTOR.
template <class T>
concept actor_class = requires { roost_actor(actor_tag<T>{}); };

/// Its name, and a tuple of its methods as fields: each a name and a pointer.
template <class T>
constexpr auto describe_actor() {
  static_assert(actor_class<T>,
                "Roost: this class is no actor; write ROOST_ACTOR(type, methods...); "
                "after it, in its own namespace or the global one.");
  return roost_actor(actor_tag<T>{});
}

/// The function type with a method's result and parameters.
template <class Method>
struct plain_function;
template <class R, class T, class... Params, bool Safe>
struct plain_function<R (T::*)(Params...) noexcept(Safe)> {
  using type = R (*)(Params...);
};
template <class R, class T, class... Params, bool Safe>
struct plain_function<R (T::*)(Params...) const noexcept(Safe)> {
  using type = R (*)(Params...);
};
template <class Method>
using plain_function_t = typename plain_function<Method>::type;

/// What a method's caller gets: the `T` of a `future<T>` or a `promise<T>` that it returns.
template <class R>
struct answer_to {
  using type = R;
};
template <class T>
struct answer_to<future<T>> {
  using type = T;
};
template <class T>
struct answer_to<promise<T>> {
  using type = T;
};

template <class Function>
struct as_called;
template <class R, class... Params>
struct as_called<R (*)(Params...)> {
  using type = typename answer_to<std::remove_cvref_t<R>>::type (*)(Params...);
};
/// The function type of a method as its callers see it.
template <class Method>
using called_function_t = typename as_called<plain_function_t<Method>>::type;

/// What a method has returned in place of a value, if anything.
struct later_answer {
  any_future delegate{};
  std::shared_ptr<kept_promise> promise{};
};

template <class R, class... Params, class Target>
void invoke_method(R (*type)(Params...), value_reader arguments, const result_sink& sink,
                   later_answer& later, const Target& target) {
  using returned = std::remove_cvref_t<R>;
  if constexpr (std::is_same_v<typename answer_to<returned>::type, returned>) {
    invoke_with(type, arguments, sink, target);
  } else {
    invoke_with(
        static_cast<void (*)(Params...)>(nullptr), arguments, [](value_encoder&) {},
        [&](auto&&... args) {
          const returned answer = target(std::forward<decltype(args)>(args)...);
          if constexpr (std::is_base_of_v<any_future, returned>)
            later.delegate = any_future{answer.state()};
          else
            later.promise = answer.state();
        });
  }
}

/// Empty for a method that ROOST_ACTOR does not list.
template <class T, class Method>
constexpr std::string_view method_name(Method wanted) {
  std::string_view found;
  const auto compare = [&](const auto& each) {
    const auto& [name, method] = each;
    if constexpr (std::is_same_v<std::remove_cvref_t<decltype(method)>, Method>)
      found = method == wanted ? name : found;
  };
  std::apply([&](const auto&... each) { (compare(each), ...); }, describe_actor<T>().second);
  return found;
}

/// An actor object, without its type. A hook that it does not have is empty.
struct actor_body {
  /// False if there is no such method.
  std::function<bool(std::string_view method, value_reader arguments, const result_sink&,
                     later_answer&)>
      call{};
  std::function<void(const result_sink&)> save{};
  std::function<void(value_reader)> restore{};
  std::function<void()> on_start{};
  std::function<void()> terminate{};
};

/// Takes calls until the actor stops.
void serve_actor(const actor_body& body);

template <class T>
concept has_hooks = requires(T& object) { object.restore(object.save()); };

/// Whether the class has one half of the pair of hooks. A `save` that returns nothing, and a
/// `restore` that ROOST_ACTOR lists, are methods like any other.
template <class T>
constexpr bool has_one_hook() {
  if constexpr (has_hooks<T>)
    return false;
  else if constexpr (requires(T& object) { requires !std::is_void_v<decltype(object.save())>; })
    return true;
  else if constexpr (requires { &T::restore; })
    return method_name<T>(&T::restore).empty();
  else
    return false;
}

template <class T>
actor_body body_of(T& object) {
  static_assert(!has_one_hook<T>(),
                "Roost: this actor would lose its state; it needs both State save() const and "
                "void restore(State), public and with the same State. Rename a method that is no "
                "such hook.");
  actor_body body;
  body.call = [&object](std::string_view wanted, value_reader arguments, const result_sink& sink,
                        later_answer& later) {
    const auto try_one = [&](const auto& each) {
      const auto method = [&] {
        const auto& [name, pointer] = each;
        return wanted == name ? pointer : nullptr;
      }();
      if (method != nullptr)
        invoke_method(plain_function_t<std::remove_const_t<decltype(method)>>{}, arguments, sink,
                      later, [&](auto&&... args) -> decltype(auto) {
                        return (object.*method)(std::forward<decltype(args)>(args)...);
                      });
      return method != nullptr;
    };
    return std::apply([&](const auto&... each) { return (try_one(each) || ...); },
                      describe_actor<T>().second);
  };
  if constexpr (has_hooks<T>) {
    using state = typename owned<std::remove_cvref_t<decltype(object.save())>>::type;
    body.save = [&object](const result_sink& sink) {
      const auto& saved = object.save();
      value_encoder encoder;
      write_value(encoder.root(), saved);
      sink(encoder);
    };
    body.restore = [&object](value_reader from) { object.restore(read_value<state>(from)); };
  }
  // One that ROOST_ACTOR lists is a method like any other.
  if constexpr (requires { (object.*&T::on_start)(); })
    if (method_name<T>(&T::on_start).empty())
      body.on_start = [&object] { object.on_start(); };
  if constexpr (requires { (object.*&T::terminate)(); })
    if (method_name<T>(&T::terminate).empty())
      body.terminate = [&object] { object.terminate(); };
  return body;
}

/// What a constructor gets for an argument: a future's value, and an owner for a view.
template <class Arg>
struct constructor_parameter : owned<Arg> {};
template <class T>
struct constructor_parameter<future<T>> {
  using type = T;
};

/// A copy that outlives the caller's own.
template <class Arg>
auto keep_argument(const Arg& argument) {
  using owner = typename owned<Arg>::type;
  if constexpr (std::is_constructible_v<owner, const Arg&>)
    return owner(argument);
  else
    return owner(argument.begin(), argument.end());
}

/// One life of an actor is a task, which constructs it and takes its calls.
template <class T, class... Params>
struct actor_life {
  static void run(Params... params) {
    static_assert(std::is_constructible_v<T, Params&&...> || std::is_constructible_v<T, Params&...>,
                  "Roost: the actor has no constructor for these arguments.");
    if constexpr (std::is_constructible_v<T, Params&&...>) {
      auto object = T(std::move(params)...);
      serve_actor(body_of(object));
    } else if constexpr (std::is_constructible_v<T, Params&...>) {
      auto object = T(params...);
      serve_actor(body_of(object));
    }
  }
  static inline const bool registered = register_function(describe_actor<T>().first, &run);
};

} // namespace roost::detail

/// Lets a class be spawned, and these methods of it be called. Use it after the class, in its own
/// namespace or the global one. With `State save() const` and `void restore(State)` as well, a
/// restarted actor gets its state back.
#define ROOST_ACTOR(type, ...)                                                                     \
  [[maybe_unused]] constexpr auto roost_actor(::roost::detail::actor_tag<type>) {                  \
    return ::std::make_pair(#type, ::std::make_tuple(__VA_OPT__(ROOST_DETAIL_SCAN_64(              \
                                       ROOST_DETAIL_FIELDS(type, __VA_ARGS__)))));                 \
  }                                                                                                \
  static_assert(true)
