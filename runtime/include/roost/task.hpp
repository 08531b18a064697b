#pragma once

#include <roost/arguments.hpp>
#include <roost/codec.hpp>

#include <functional>
#include <ranges>
#include <string>
#include <tuple>
#include <type_traits>
#include <vector>

namespace roost {

/// The task that this process is running.
struct task_info {
  task_id id{};
  std::uint32_t attempt = 0; ///< Counts its runs from 1.
  std::string worker{};      ///< Its slot, `NANNY/INDEX`.
  std::uint32_t cpus = 0;
  std::uint64_t budget_bytes = 0;
};

/// Throws `invalid_request` outside a task.
task_info this_task();

/// Whether the running task is about to be stopped, by a drain, a cancellation or its time limit.
/// It should then save its progress and end. What it returns after that does not count.
bool should_stop();

namespace detail {

using erased_function = void (*)();
/// Takes a task's result while the values that the encoder borrows are alive.
using result_sink = std::function<void(value_encoder&)>;
using task_body = void (*)(erased_function, value_reader arguments, const result_sink&);

void register_task(const char* name, erased_function function, task_body body);

/// Empty for a function that is not registered.
std::string task_name(erased_function function);

/// Whether the running task was submitted with `submit_outputs`.
bool has_many_outputs();

template <class T>
concept tuple_like = requires { std::tuple_size<T>::value; };
template <class T>
concept vector_of_values =
    std::same_as<T, std::vector<typename T::value_type>> && encodable<typename T::value_type>;

template <class T>
void hand_on(const T& value, const result_sink& sink) {
  value_encoder encoder;
  write_value<T>(encoder.root(), value);
  sink(encoder);
}

/// Hands on a result, or each of its elements if they are the task's outputs.
template <class T>
void hand_on_result(const T& value, const result_sink& sink) {
  if constexpr (vector_of_values<T>) {
    if (has_many_outputs()) {
      for (const auto& each : value)
        hand_on<typename T::value_type>(each, sink);
      return;
    }
  } else if constexpr (tuple_like<T> && !std::ranges::range<T>) {
    if (has_many_outputs())
      return std::apply([&](const auto&... each) { (hand_on(each, sink), ...); }, value);
  }
  hand_on(value, sink);
}

/// Reads the parameters of the function type, calls `target` with them, and hands on its result.
template <class R, class... Params, class Target>
void invoke_with(R (* /*type*/)(Params...), value_reader arguments, const result_sink& sink,
                 const Target& target) {
  static_assert((encodable<std::remove_cvref_t<Params>> && ...),
                "Roost cannot send one of this task's parameters. Describe a struct of your own "
                "with ROOST_FIELDS(type, fields...) before ROOST_TASK.");
  auto values = read_arguments<std::remove_cvref_t<Params>...>(arguments);
  const auto call = [&](auto&... each) -> R { return target(static_cast<Params&&>(each)...); };
  if constexpr (std::is_void_v<R>) {
    std::apply(call, values);
    value_encoder encoder;
    encoder.root().null();
    sink(encoder);
  } else {
    static_assert(encodable<std::remove_cvref_t<R>>,
                  "Roost cannot send this task's result. Describe a struct of your own with "
                  "ROOST_FIELDS(type, fields...).");
    static_assert(!borrows<std::remove_cvref_t<R>>,
                  "A task's result must own its data: return a std::vector, std::string or "
                  "roost::tensor, not a view.");
    hand_on_result<std::remove_cvref_t<R>>(std::apply(call, values), sink);
  }
}

template <class R, class... Params>
bool register_function(const char* name, R (*function)(Params...)) noexcept {
  register_task(name, reinterpret_cast<erased_function>(function),
                [](erased_function erased, value_reader arguments, const result_sink& sink) {
                  const auto typed = reinterpret_cast<R (*)(Params...)>(erased);
                  invoke_with(typed, arguments, sink, typed);
                });
  return true;
}

} // namespace detail
} // namespace roost

#define ROOST_JOIN_EXPANDED(a, b) a##b
#define ROOST_JOIN(a, b) ROOST_JOIN_EXPANDED(a, b)

/// Registers an overload or a template's instance under a name. Use it at namespace scope.
#define ROOST_TASK_AS(name, ...)                                                                   \
  [[maybe_unused]] static const bool ROOST_JOIN(roost_task_, __COUNTER__) =                        \
      ::roost::detail::register_function(name, +(__VA_ARGS__))

/// Lets a function be submitted. Use it at namespace scope.
#define ROOST_TASK(function) ROOST_TASK_AS(#function, function)
