#pragma once

#include "actors/client/client_actor.hpp"
#include "runtime/hosting/allocation_cluster.hpp"
#include "runtime/hosting/local_cluster.hpp"

#include <roost/client.hpp>

#include <future>
#include <thread>
#include <unistd.h>

namespace roost {

/// What the copies of a client share: a session and, outside a task, the thread that runs its
/// broker and the local cluster that it started.
class client::connection {
public:
  explicit connection(std::shared_ptr<client_session> session) : session_{std::move(session)} {}
  connection(client_settings settings, std::unique_ptr<local_cluster> cluster);
  connection(const connection&) = delete;
  connection& operator=(const connection&) = delete;
  ~connection() { close(); }

  /// Has the cluster end when this connection closes.
  void own(std::unique_ptr<allocation_cluster> cluster) { carrier_->nodes = std::move(cluster); }
  [[nodiscard]] client_session& session() const { return *session_; }
  /// Waits until the scheduler has accepted this client. Throws if the cluster cannot be used.
  void await_welcome(deadline until);
  /// Waits for the scheduler to close the channel, and returns its reason, or an empty error.
  error await_end(deadline until);
  void close();

private:
  struct carrier {
    std::shared_ptr<client_actor> actor;
    std::unique_ptr<local_cluster> cluster;
    std::thread thread{};
    std::unique_ptr<allocation_cluster> nodes{};
  };

  std::shared_ptr<client_session> session_;
  std::mutex mutex_;
  std::unique_ptr<carrier> carrier_;
  std::shared_future<void> closed_; ///< Set once closing has begun.
  pid_t process_ = ::getpid();
};

} // namespace roost
