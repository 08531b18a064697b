#pragma once

#include <roost/actor.hpp>

#include <string>
#include <vector>

namespace roost {

/// One child of a supervisor: an actor from `child`, or another supervisor from `subtree`.
struct child_spec {
  std::string name{};
  task_options options{};
  std::vector<child_spec> children{}; ///< A supervisor's, under `options.supervision`.

  // An actor's.
  std::string type{};
  detail::erased_function life = nullptr;
  std::function<void(value_writer)> write_arguments{};
};

/// The actor `T(args...)`. It gets copies of the arguments, and for a future its value, at every
/// start.
template <class T, class... Args>
child_spec child(std::string name, task_options options, const Args&... args) {
  using life = detail::actor_life<T, typename detail::constructor_parameter<Args>::type...>;
  static_cast<void>(life::registered);
  return {.name = std::move(name),
          .options = std::move(options),
          .type = detail::describe_actor<T>().first,
          .life = reinterpret_cast<detail::erased_function>(&life::run),
          .write_arguments = [... kept = detail::keep_argument(args)](value_writer to) {
            write_arguments<typename detail::constructor_parameter<Args>::type...>(to, kept...);
          }};
}

/// A supervisor. Past its limit it stops its children and dies, which its own supervisor deals
/// with.
inline child_spec subtree(std::string name, const restart_policy& policy,
                          std::vector<child_spec> children,
                          restart_type restart = restart_type::permanent) {
  return {.name = std::move(name),
          .options = {.restart = restart, .supervision = policy},
          .children = std::move(children)};
}

/// A running tree. It lives while this, or a handle to any actor in it, does.
class supervision_tree {
public:
  /// By its path, as in `shards/0`. Throws `invalid_request` for a wrong path or type.
  template <class T>
  [[nodiscard]] actor<T> child(const std::string& path) const {
    return actor<T>{find(path, detail::describe_actor<T>().first)};
  }

  /// Of the supervisor or actor at that path; by default, of the root.
  [[nodiscard]] actor_monitor monitor(const std::string& path = "") const;
  /// Starts a child, last in order, under the supervisor at that path; by default, the root. It is
  /// restarted like the others, and forgotten once it has ended. Throws roost::error.
  void add(child_spec child, const std::string& path = "") const;
  /// The paths of its actors.
  [[nodiscard]] std::vector<std::string> paths() const;
  /// Stops all its children, the last first, and waits until they are gone.
  void stop() const;

private:
  friend class client;
  friend class any_actor;
  class members;
  explicit supervision_tree(std::shared_ptr<members> all) : members_{std::move(all)} {}
  /// Without a type, any will do.
  [[nodiscard]] any_actor find(const std::string& path, std::string_view type) const;

  std::shared_ptr<members> members_;
};

} // namespace roost
