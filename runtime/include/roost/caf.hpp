#pragma once

// Roost for a program with its own caf::actor_system. Link the target roost::caf.

#include <roost/caf_versions.hpp>
#include <roost/client.hpp>

#include <condition_variable>
#include <deque>
#include <future>
#include <iostream>
#include <map>
#include <mutex>
#include <thread>

namespace roost {

/// The context of a caf::error that holds a Roost error. To send one to another node of CAF 0.17,
/// add this type to both configurations with `add_message_type`.
struct caf_error_context {
  std::string encoded;

  friend std::string to_string(const caf_error_context& x) {
    const auto failure = decode_error(x.encoded);
    return std::string{failure.kind()} + ": " + failure.message();
  }
  template <class Inspector>
  friend auto inspect(Inspector& f, caf_error_context& x) {
    return caf_versions::inspect_as(f, x.encoded, [&] { return to_string(x); });
  }
};

namespace detail {

/// Tells a bridge that the call with this number has its outcome.
struct caf_call_done {
  std::uint64_t number = 0;
};

} // namespace detail
} // namespace roost

CAF_ALLOW_UNSAFE_MESSAGE_TYPE(roost::detail::caf_call_done)
ROOST_CAF_TYPE(3, roost::detail::caf_call_done)
ROOST_CAF_TYPE(4, roost::caf_error_context)

// Handles and futures may be in messages within one process.
template <class T>
struct caf::allowed_unsafe_message_type<roost::actor<T>> : std::true_type {};
template <class T>
struct caf::allowed_unsafe_message_type<roost::future<T>> : std::true_type {};

namespace roost {

/// An empty error stays empty.
inline caf::error to_caf(const error& failure) {
  if (!failure)
    return {};
  return caf_versions::make_error(caf::make_message(caf_error_context{encode_error(failure)}));
}

/// The typed error inside. An empty error stays empty; one of another category, such as a request's
/// timeout, gives an `invalid_request` that quotes it.
inline error from_caf(const caf::error& failure) {
  if (!failure)
    return {};
  if (failure.category() == caf_category && failure.context().match_elements<caf_error_context>())
    return decode_error(failure.context().get_as<caf_error_context>(0).encoded);
  return invalid_request{{}, "this error is not Roost's: " + caf_versions::render(failure)};
}

namespace detail {

template <class T>
std::string spelling_of() {
  if constexpr (std::is_same_v<T, std::string>) {
    return "std::string";
  } else {
    const std::string_view pretty = __PRETTY_FUNCTION__;
    const auto from = pretty.substr(pretty.find("T = ") + 4);
    return std::string{from.substr(0, std::min(from.find(';'), from.rfind(']')))};
  }
}

/// A number of any type that holds a value of `T`. CAF matches types exactly, which would refuse
/// a plain `2` for a `long`.
template <class T>
std::optional<T> caf_number(const caf::message& content, std::size_t position) {
  std::optional<T> found;
  const auto try_as = [&]<class Sent>(Sent /*type*/) {
    if (!content.match_element<Sent>(position))
      return;
    const auto sent = content.get_as<Sent>(position);
    if constexpr (std::floating_point<T>)
      found = static_cast<T>(sent);
    else if constexpr (std::integral<Sent>)
      if (std::in_range<caf::detail::squashed_int_t<T>>(sent))
        found = static_cast<T>(sent);
  };
  std::apply([&](auto... each) { (try_as(each), ...); },
             std::tuple<std::int8_t, std::int16_t, std::int32_t, std::int64_t, std::uint8_t,
                        std::uint16_t, std::uint32_t, std::uint64_t, float, double, long double>{});
  return found;
}

/// Tests true if the message holds a `T` there, and then dereferences to it.
template <class T>
auto caf_argument(const caf::message& content, std::size_t position) {
  if constexpr (number<T>)
    return caf_number<T>(content, position);
  else
    return content.match_element<T>(position) ? &content.get_as<T>(position) : nullptr;
}

/// One method or function, without its type. Its messages hold its name and then its arguments.
struct caf_route {
  std::vector<std::string> parameters{};
  bool (*fits)(const caf::message&, std::size_t position) = nullptr;
  std::function<any_future(const caf::message&)> start{};
  caf::message (*fetch)(const any_future&) = nullptr; ///< Throws the call's error.
};
using caf_routes = std::map<std::string, std::shared_ptr<const caf_route>>;

template <class R, class... Params, class Start>
std::shared_ptr<const caf_route> make_caf_route(R (* /*type*/)(Params...), Start start) {
  return [&]<class... Sent, std::size_t... Index>(std::type_identity<std::tuple<Sent...>>,
                                                  std::index_sequence<Index...>) {
    caf_route route{.parameters = {spelling_of<Sent>()...}};
    route.fits = []([[maybe_unused]] const caf::message& content,
                    [[maybe_unused]] std::size_t position) {
      return ((position == Index + 1 && caf_argument<Sent>(content, position)) || ...);
    };
    route.start = [start]([[maybe_unused]] const caf::message& content) -> any_future {
      return start(*caf_argument<Sent>(content, Index + 1)...);
    };
    route.fetch = [](const any_future& done) {
      const future<std::remove_cvref_t<R>> typed{done.state()};
      if constexpr (std::is_void_v<R>) {
        typed.get();
        return caf::message{};
      } else {
        return caf::make_message(typed.get());
      }
    };
    return std::make_shared<const caf_route>(std::move(route));
  }(std::type_identity<std::tuple<typename owned<std::remove_cvref_t<Params>>::type...>>{},
         std::index_sequence_for<Params...>{});
}

/// Runs jobs in order on a thread that no actor system waits for, because a call can wait for room
/// in a mailbox for ever.
class call_thread {
public:
  call_thread() {
    std::packaged_task<void()> work{[queue = queue_] {
      while (const auto job = queue->take())
        job();
    }};
    ended_ = work.get_future();
    thread_ = std::thread{std::move(work)};
  }
  call_thread(const call_thread&) = delete;
  call_thread& operator=(const call_thread&) = delete;

  /// Drops the jobs that have not begun, and leaves one that is stuck to end by itself.
  ~call_thread() {
    {
      const std::lock_guard held{queue_->mutex};
      queue_->jobs.assign(1, nullptr);
    }
    queue_->changed.notify_one();
    if (ended_.wait_for(std::chrono::seconds{1}) == std::future_status::ready)
      thread_.join();
    else
      thread_.detach();
  }

  void post(std::function<void()> job) {
    {
      const std::lock_guard held{queue_->mutex};
      queue_->jobs.push_back(std::move(job));
    }
    queue_->changed.notify_one();
  }

private:
  struct job_queue {
    std::mutex mutex;
    std::condition_variable changed;
    std::deque<std::function<void()>> jobs; ///< An empty one ends the thread.

    std::function<void()> take() {
      std::unique_lock held{mutex};
      changed.wait(held, [this] { return !jobs.empty(); });
      auto job = std::move(jobs.front());
      jobs.pop_front();
      return job;
    }
  };

  std::shared_ptr<job_queue> queue_ = std::make_shared<job_queue>();
  std::future<void> ended_;
  std::thread thread_;
};

/// Turns messages into calls, and their outcomes into responses. Spawn it detached: it fetches
/// results on its own thread.
class caf_bridge : public caf::event_based_actor {
public:
  static constexpr std::size_t unanswered_max = 1 << 20;

  caf_bridge(caf::actor_config& config, std::string subject, caf_routes routes)
      : event_based_actor{config}, subject_{std::move(subject)}, routes_{std::move(routes)} {}

  [[nodiscard]] const char* name() const override { return "roost.bridge"; }

  caf::behavior make_behavior() override {
    caf_versions::ignore_errors(*this);
    caf_versions::take_other_messages(*this,
                                      [this](const caf::message& content) { accept(content); });
    return {[this](caf_call_done call) { answer(call.number); }};
  }

  void on_exit() override {
    line_->connect(nullptr);
    const auto stopped = to_caf(cancelled{{}, "the bridge to " + subject_ + " was stopped"});
    for (auto& [number, each] : std::exchange(unanswered_, {}))
      if (each.promise)
        each.promise->deliver(stopped);
    calls_.reset();
    routes_.clear();
  }

private:
  /// The way back from Roost's threads, which may outlive the actor system. It is connected only
  /// while calls are unanswered, so an idle bridge ends with its last handle.
  class return_line {
  public:
    void connect(caf::actor bridge) {
      const std::lock_guard held{mutex_};
      bridge_.swap(bridge);
    }
    void report(std::uint64_t number) {
      const std::lock_guard held{mutex_};
      caf_versions::send_anonymously(bridge_, caf_call_done{number});
    }

  private:
    std::mutex mutex_;
    caf::actor bridge_;
  };

  struct unanswered_call {
    std::optional<caf::response_promise> promise; ///< None for a plain send.
    caf::message (*fetch)(const any_future&);
    std::future<any_future> started;
  };

  static error refusal(std::string reason) { return invalid_request{{}, std::move(reason)}; }

  static std::string signature_of(const std::string& called, const caf_route& route) {
    std::string list;
    for (const auto& each : route.parameters)
      list += (list.empty() ? "" : ", ") + each;
    return called + "(" + list + ")";
  }

  [[nodiscard]] std::string offer() const {
    std::string list;
    for (const auto& [called, route] : routes_)
      list += (list.empty() ? "" : ", ") + signature_of(called, *route);
    return "it offers " + (list.empty() ? "nothing" : list);
  }

  /// Throws `invalid_request`.
  [[nodiscard]] std::shared_ptr<const caf_route> route_of(const caf::message& content) const {
    if (content.empty() || !content.match_element<std::string>(0))
      throw refusal("a message to " + subject_ + " starts with a name as a std::string; " +
                    offer());
    const auto& called = content.get_as<std::string>(0);
    const auto found = routes_.find(called);
    if (found == routes_.end())
      throw refusal(subject_ + " has no \"" + called + "\"; " + offer());

    const auto& route = *found->second;
    const auto misfit = [&](const std::string& how) {
      return refusal(subject_ + " expects " + signature_of(called, route) + ", but " + how);
    };
    if (content.size() != route.parameters.size() + 1)
      throw misfit("the number of arguments is " + std::to_string(content.size() - 1));
    for (std::size_t position = 1; position < content.size(); ++position)
      if (!route.fits(content, position))
        throw misfit("argument " + std::to_string(position) + " is " +
                     caf_versions::render(content, position).substr(0, 80));
    return found->second;
  }

  void accept(const caf::message& content) {
    std::optional<caf::response_promise> promise;
    if (current_message_id().is_request())
      promise = make_response_promise();
    try {
      const auto route = route_of(content);
      if (unanswered_.size() == unanswered_max)
        throw error{limit_exceeded{{},
                                   "the number of unanswered messages to " + subject_,
                                   unanswered_max,
                                   unanswered_max + 1}};
      if (unanswered_.empty())
        line_->connect(caf::actor_cast<caf::actor>(this));
      const auto started = std::make_shared<std::promise<any_future>>();
      unanswered_.emplace(++last_number_,
                          unanswered_call{promise, route->fetch, started->get_future()});
      calls_->post([route, content, started, line = line_, number = last_number_] {
        try {
          const auto outcome = route->start(content);
          started->set_value(outcome);
          outcome.on_done([line, number] { line->report(number); });
        } catch (...) {
          started->set_exception(std::current_exception());
          line->report(number);
        }
      });
    } catch (const error& failure) {
      fail(promise, failure);
    }
  }

  void answer(std::uint64_t number) {
    auto call = std::move(unanswered_.extract(number).mapped());
    try {
      const auto outcome = call.started.get();
      if (call.promise)
        call.promise->deliver(call.fetch(outcome));
      else if (const auto failure = outcome.error())
        fail(call.promise, failure);
    } catch (const error& failure) {
      fail(call.promise, failure);
    } catch (const std::exception& failure) { // From a codec of the program's own.
      fail(call.promise, serialization_failed{{}, "a call through CAF", "a value", failure.what()});
    }
    if (unanswered_.empty())
      line_->connect(nullptr);
  }

  /// An error sent to an actor that asked for nothing would kill it.
  void fail(std::optional<caf::response_promise>& promise, const error& failure) const {
    if (promise)
      promise->deliver(to_caf(failure));
    else
      std::cerr << "roost: a message sent to " + subject_ + " failed: " + failure.message() + '\n';
  }

  std::string subject_;
  caf_routes routes_;
  std::map<std::uint64_t, unanswered_call> unanswered_;
  std::uint64_t last_number_ = 0;
  std::shared_ptr<return_line> line_ = std::make_shared<return_line>();
  std::unique_ptr<call_thread> calls_ = std::make_unique<call_thread>();
};

} // namespace detail

/// The Roost actor as a CAF actor, which takes `(std::string method, args...)` and answers a
/// request with the result or the error. It ends with its last handle once all is answered, or at
/// once on an exit message. Throws `invalid_request` for an empty handle.
template <class T>
caf::actor as_caf_actor(caf::actor_system& system, const actor<T>& handle) {
  static_cast<void>(handle.id());
  const auto [type, methods] = detail::describe_actor<T>();
  detail::caf_routes routes;
  [[maybe_unused]] const auto add = [&](const auto& each) {
    routes[std::string{each.name}] =
        detail::make_caf_route(detail::called_function_t<decltype(each.member)>{},
                               [handle, method = each.member](const auto&... args) {
                                 return handle.call(method, args...);
                               });
  };
  std::apply([&](const auto&... each) { (add(each), ...); }, methods);
  return system.spawn<detail::caf_bridge, caf::detached>("the actor " + std::string{type},
                                                         std::move(routes));
}

/// The client likewise, taking `(std::string function, args...)` for these functions under the
/// names that ROOST_TASK gave them. Throws `invalid_request` for one that it did not register.
template <class... Functions>
caf::actor as_caf_actor(caf::actor_system& system, const client& through, Functions... functions) {
  detail::caf_routes routes;
  [[maybe_unused]] std::size_t position = 0;
  [[maybe_unused]] const auto add = [&](auto function) {
    ++position;
    const auto name = detail::task_name(reinterpret_cast<detail::erased_function>(function));
    if (name.empty())
      throw error{invalid_request{{},
                                  "function " + std::to_string(position) +
                                      " given to as_caf_actor is no task; write "
                                      "ROOST_TASK(function); after it"}};
    routes[name] = detail::make_caf_route(function, [through, function](const auto&... args) {
      return through.submit(function, args...);
    });
  };
  (add(+functions), ...);
  return system.spawn<detail::caf_bridge, caf::detached>(std::string{"the client"},
                                                         std::move(routes));
}

} // namespace roost
