#include "runtime/hosting/connection.hpp"

#include "actors/base/blocked_signals.hpp"
#include "actors/base/log.hpp"
#include "actors/os/shortage.hpp"
#include "runtime/hosting/hosting.hpp"

namespace roost {

namespace {
/// How long closing waits for actor calls to be sent, and then for each next tell to end.
constexpr auto last_calls_patience = std::chrono::seconds{5};

void finish_calls(client_session& session) {
  session.flush_calls(std::chrono::steady_clock::now() + last_calls_patience);
  if (const auto left = session.actors().await_tells(last_calls_patience))
    log::warn(
        "client",
        "tell.unfinished: the client closes with {} unfinished, since none has ended for {} s",
        left, last_calls_patience.count());
}
} // namespace

client::connection::connection(client_settings settings,
                               std::unique_ptr<local_cluster> cluster) try {
  const auto self = settings.self;
  if (guest().environment)
    settings.environment = guest().environment(self);
  settings.print = guest().print;
  const auto actor = std::make_shared<client_actor>(std::move(settings));
  session_ = std::make_shared<client_session>(self, actor);
  carrier_ = std::make_unique<carrier>(carrier{actor, std::move(cluster)});
  const blocked_signals for_the_new_thread;
  carrier_->thread = std::thread{[actor, session = session_] { actor->run(*session); }};
} catch (const os::shortage& lack) {
  throw error{environment_failed{{}, lack.what()}};
} catch (const std::system_error& refused) { // The thread.
  throw error{
      environment_failed{{}, os::shortage{refused.code().value(), "cannot start a client"}.what()}};
}

void client::connection::await_welcome(deadline until) {
  auto failure = carrier_->actor->await_welcome(until);
  if (!failure)
    return;
  if (carrier_->cluster && !failure.is<environment_failed>())
    failure = carrier_->cluster->failure_to_start();
  throw error{failure};
}

error client::connection::await_end(deadline until) {
  std::unique_lock held{mutex_};
  const auto actor = carrier_ ? carrier_->actor : nullptr;
  held.unlock();
  return actor ? actor->await_end(until)
               : invalid_request{{}, "this client is closed, or is a task's"};
}

void client::connection::close() {
  if (::getpid() != process_) {
    // After a fork the thread and the cluster are the parent's.
    [[maybe_unused]] const auto* abandoned = carrier_.release();
    return;
  }
  std::packaged_task<void()> finish;
  std::unique_lock held{mutex_};
  if (carrier_) {
    finish =
        std::packaged_task<void()>{[session = session_, ending = std::move(carrier_)]() mutable {
          finish_calls(*session);
          ending->actor->stop();
          ending->thread.join();
          ending.reset();
          session.reset();
        }};
    closed_ = finish.get_future();
  }
  const auto closed = closed_;
  held.unlock();
  // A callback cannot wait for its own thread to end.
  if (client_actor::is_own_thread()) {
    if (finish.valid())
      std::thread{std::move(finish)}.detach();
    return;
  }
  if (finish.valid())
    finish();
  if (closed.valid())
    closed.wait();
}

} // namespace roost
