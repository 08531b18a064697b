#pragma once

#include <roost/actor_class.hpp>

#include <memory>

namespace roost {

class actor_link;
template <class T>
class actor_pool;

struct actor_death {
  error cause{};              ///< `cancelled` for a normal end, and for a stop by its supervisor.
  std::uint32_t restarts = 0; ///< Before this death.
  bool is_final = false;      ///< It is not coming back.
};

/// Hears of an actor's deaths from when it was made. One thread uses it at a time.
class actor_monitor {
public:
  /// The next death. Else `wait_timed_out`; `actor_died` after the final one; or `limit_exceeded`,
  /// once, after falling over 1,024 deaths behind.
  result<actor_death> next(timeout limit = {});

private:
  friend class any_actor;
  actor_monitor(std::shared_ptr<actor_link> link, std::uint64_t seen)
      : link_{std::move(link)}, seen_{seen} {}

  std::shared_ptr<actor_link> link_;
  std::uint64_t seen_;
};

/// What all handles can do, whatever their actor's type. A handle stays valid over restarts and
/// moves, and is a value: it can go to tasks and to other actors.
class any_actor {
public:
  any_actor() = default;

  /// False for a default-constructed handle, on which all else throws `invalid_request`.
  [[nodiscard]] bool valid() const { return link_ != nullptr; }
  [[nodiscard]] object_id id() const;
  [[nodiscard]] actor_monitor monitor() const;
  /// Ends it for good, whatever its restart type, and waits until it is gone. This caller's earlier
  /// calls get its `shutdown_timeout` to run, and then it gets as long to end in order. Unanswered
  /// calls get `actor_died`.
  void stop() const;
  /// The same at once: neither its hook nor its destructor runs.
  void kill() const;

  friend bool operator==(const any_actor& a, const any_actor& b) { return a.link_ == b.link_; }

protected:
  /// One call on its way.
  struct outgoing {
    const any_actor& to;
    std::string_view method;
    bool is_tell;
    [[nodiscard]] std::shared_ptr<future_state>
    add(const std::function<void(value_writer)>& write) const;
  };

  void write(value_writer to) const;
  static any_actor read(value_reader from);
  /// The running actor's. Throws `invalid_request` if that is not of this type.
  static any_actor find_own(std::string_view type);

  std::uint32_t retries_ = 0;

private:
  friend class supervision_tree;
  friend class any_actor_pool;
  friend std::shared_ptr<actor_link> link_of(const any_actor& handle);
  any_actor(std::shared_ptr<actor_link> link, std::uint32_t retries)
      : retries_{retries}, link_{std::move(link)} {}
  [[nodiscard]] actor_link& link() const;
  void end(bool at_once) const;

  std::shared_ptr<actor_link> link_;
};

/// One caller's calls run in the order in which it made them. A call waits for room in the mailbox.
template <class T>
class actor : public any_actor {
public:
  actor() = default;

  /// Runs `object.method(args...)`. A future may stand for any argument, and holds back this
  /// caller's later calls until it is done. For a method that returns a `future<R>` or a
  /// `promise<R>`, it gives a `future<R>`.
  template <class Method, class... Args>
  auto call(Method method, const Args&... args) const {
    return send(method, false, args...);
  }

  /// A call whose result nobody wants. It throws if it cannot be sent, and a later failure is
  /// logged.
  template <class Method, class... Args>
  void tell(Method method, const Args&... args) const {
    send(method, true, args...);
  }

  /// The same actor. A call through it that a death interrupts is repeated up to `times` times.
  [[nodiscard]] actor retrying(std::uint32_t times) const {
    auto copy = *this;
    copy.retries_ = times;
    return copy;
  }

  /// For `this_actor::self`.
  static actor own(std::string_view type) { return actor{find_own(type)}; }

private:
  friend class supervision_tree;
  friend class actor_pool<T>;
  friend struct codec<actor>;
  explicit actor(any_actor untyped) : any_actor{std::move(untyped)} {}

  template <class Method, class... Args>
  auto send(Method method, bool is_tell, const Args&... args) const {
    return detail::signature<detail::called_function_t<Method>>::call(
        outgoing{*this, detail::method_name<T>(method), is_tell}, args...);
  }
};

template <class T>
struct codec<actor<T>> {
  static void write(value_writer to, const actor<T>& x) { x.write(to); }
  static actor<T> read(value_reader from) { return actor<T>{actor<T>::read(from)}; }
};

} // namespace roost
