#pragma once

#include "actors/channel/loop/event_loop.hpp"
#include "actors/channel/session/greeting.hpp"

#include <list>

namespace roost::channel {

/// Accepts TCP connections, and takes each through TLS as far as its hello. Until then it is a
/// "stranger". Strangers are limited in number and in time, and those that have got least far are
/// dropped to make way for new ones.
class listener {
public:
  static constexpr std::size_t strangers_max = 256;
  static constexpr std::chrono::seconds handshake_timeout{20};

  /// Decides on a connection whose hello has been read: takes it, or returns the refusal to answer
  /// with. If it does neither, the connection is dropped.
  using gate = std::function<error(const std::shared_ptr<connection>&, const wire::hello&)>;

  /// Throws `invalid_request` if it cannot listen.
  listener(event_loop& loop, const broker_options& options, const std::string& address,
           key_ring keys, gate admit);
  listener(const listener&) = delete;
  listener& operator=(const listener&) = delete;
  ~listener();

  [[nodiscard]] const std::vector<std::string>& addresses() const { return addresses_; }
  /// Drops strangers whose time is up. Call it after each round. Returns when it is next due.
  std::optional<time_point> advance();

private:
  class stranger;

  void bind(const std::string& address);
  void watch();
  void accept();
  void forget_departed();
  void evict();
  void complain(const std::string& from, const error& reason);

  event_loop& loop_;
  const broker_options& options_;
  key_ring keys_;
  gate admit_;
  os::descriptor socket_;
  std::vector<std::string> addresses_;
  std::size_t capacity_ = strangers_max;
  std::list<std::unique_ptr<stranger>> strangers_; ///< Oldest first.
  bool any_departed_ = false;
  std::optional<time_point> paused_until_;
  time_point quiet_until_;
  std::uint64_t unlogged_ = 0;
};

} // namespace roost::channel
