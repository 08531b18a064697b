// The side of a C++ actor that runs in its worker.

#include "actors/worker/calls/actor_executor.hpp"
#include "actors/worker/outcome_writer.hpp"

#include <roost/this_actor.hpp>

#include <deque>
#include <thread>

namespace roost {

namespace {

/// What a timer or a monitor runs. A timer's gets an empty death.
using own_callback = std::function<void(const actor_death&)>;

actor_services& own_actor() {
  if (this_worker() == nullptr)
    throw error{invalid_request{{}, "roost::this_actor was used outside an actor"}};
  return this_worker()->as_actor();
}

/// Runs each job at once, on a thread that is idle or new. Its caller limits their number.
class call_threads {
public:
  call_threads() = default;
  call_threads(const call_threads&) = delete;
  call_threads& operator=(const call_threads&) = delete;
  ~call_threads() {
    {
      const std::lock_guard held{mutex_};
      is_closing_ = true;
    }
    changed_.notify_all();
    for (auto& each : threads_)
      each.join();
  }

  void run(std::function<void()> job, std::size_t threads_max) {
    const std::lock_guard held{mutex_};
    if (idle_ <= jobs_.size() && threads_.size() < threads_max)
      threads_.emplace_back([this] { work(); });
    jobs_.push_back(std::move(job));
    changed_.notify_one();
  }

private:
  void work() {
    std::unique_lock held{mutex_};
    while (true) {
      ++idle_;
      changed_.wait(held, [&] { return is_closing_ || !jobs_.empty(); });
      --idle_;
      if (jobs_.empty())
        return;
      auto job = std::move(jobs_.front());
      jobs_.pop_front();
      held.unlock();
      std::exchange(job, {})();
      held.lock();
    }
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::function<void()>> jobs_;
  std::vector<std::thread> threads_;
  std::size_t idle_ = 0;
  bool is_closing_ = false;
};

class native_actor : public actor_executor {
public:
  explicit native_actor(const detail::actor_body& body) : body_{body} {}

  void run(const actor_call& call, call_end& end) override {
    if (!call.arguments) {
      const auto& news = call.death;
      return (*static_cast<own_callback*>(call.callback.get()))(
          news ? actor_death{news->death, news->restarts, static_cast<bool>(news->ended)}
               : actor_death{});
    }
    detail::later_answer later;
    if (body_.call(call.method, *call.arguments, end.finish, later)) {
      end.promise = std::move(later.promise);
      if (later.delegate.valid())
        end.delegate = later.delegate.state();
    } else if (call.method == ":ping") {
      detail::hand_on(true, end.finish);
    } else {
      throw error{invalid_request{
          {}, "the actor's program has no method '" + std::string{call.method} + "'"}};
    }
  }
  void overlap(std::uint32_t calls_max) override { calls_max_ = calls_max; }
  void start(const actor_call& call, std::function<void(const call_body&)> end) override {
    threads_.run([this, call, end = std::move(end)] { end([&](call_end& to) { run(call, to); }); },
                 calls_max_);
  }
  [[nodiscard]] bool has_checkpoints() const override { return static_cast<bool>(body_.save); }
  void save(const value_sink& finish) override { body_.save(finish); }
  void restore(value_reader state) override { body_.restore(state); }
  void begin() override {
    if (body_.on_start)
      body_.on_start();
  }
  void terminate() override {
    if (body_.terminate)
      body_.terminate();
  }

private:
  const detail::actor_body& body_;
  std::size_t calls_max_ = 1;
  call_threads threads_;
};

} // namespace

void detail::serve_actor(const actor_body& body) {
  native_actor object{body};
  own_actor().serve(object, this_worker()->current());
}

void this_actor::stop() {
  own_actor().stop();
}

void this_actor::checkpoint() {
  own_actor().checkpoint();
}

cancellable detail::add_timer(std::function<void()> callback, seconds delay,
                              std::optional<seconds> period) {
  return cancellable{own_actor().add_timer(
      std::make_shared<own_callback>([tick = std::move(callback)](const actor_death&) { tick(); }),
      delay, period)};
}

cancellable this_actor::monitor(const any_actor& other, own_callback on_death) {
  return cancellable{
      own_actor().add_monitor(std::make_shared<own_callback>(std::move(on_death)), link_of(other))};
}

void cancellable::cancel() const {
  own_actor().cancel(id_);
}

any_promise::any_promise() : state_{std::make_shared<kept_promise>()} {
  static_cast<void>(own_actor().id());
}

bool any_promise::is_set() const {
  return state_->is_set();
}

void any_promise::set_exception(const std::exception_ptr& thrown) const {
  if (!thrown)
    throw error{invalid_request{{}, "set_exception needs an exception"}};
  state_->set(as_error(thrown, {}, this_worker()->current().budget_bytes));
}

void any_promise::set_written(const std::function<void(value_writer)>& write) const {
  value_encoder value;
  write(value.root());
  state_->set(this_worker()->session()->put(value));
}

void any_promise::set_future(const any_future& source) const {
  state_->set(source.state());
}

} // namespace roost
