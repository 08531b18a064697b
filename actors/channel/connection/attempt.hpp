#pragma once

#include "actors/channel/connection/proxy_tunnel.hpp"
#include "actors/channel/connection/tls.hpp"
#include "actors/channel/loop/event_loop.hpp"
#include "actors/channel/session/greeting.hpp"
#include "actors/os/network/sockets.hpp"

namespace roost::channel {

/// One try at one address.
///
///     connecting --> securing --> secured --greet--> greeting --> done
class attempt final : connection::reader {
public:
  enum class stage : std::uint8_t { connecting, securing, secured, greeting, done };

  class owner {
  public:
    virtual void progressed() = 0;
    virtual void failed(const std::string& address, const error& cause) = 0;
    /// The peer has sent its hello. `rest` holds the bytes that came after it.
    virtual void answered(const std::string& address, std::shared_ptr<connection> secured,
                          const wire::hello& theirs, std::string_view rest) = 0;

  protected:
    ~owner() = default;
  };

  /// Starts to connect, and throws if the system refuses at once. `timeout` bounds each wait for
  /// the peer. With a `tunnel`, `to` is a proxy.
  attempt(event_loop& loop, const os::endpoint& to, tls_keys keys, std::chrono::nanoseconds timeout,
          owner& parent, std::optional<proxy_tunnel> tunnel = {});
  attempt(const attempt&) = delete;
  attempt& operator=(const attempt&) = delete;
  ~attempt() { cancel(); }

  void greet(const wire::hello& ours);
  void time_out();
  /// Ends the attempt without telling its owner.
  void cancel();

  [[nodiscard]] const std::string& address() const { return address_; }
  [[nodiscard]] stage progress() const { return stage_; }
  [[nodiscard]] time_point deadline() const { return deadline_; }

private:
  void connected();
  void hear_proxy();
  void begin_tls();
  void heard() override { deadline_ = loop_.now() + timeout_; }
  void secured() override;
  void arrived(std::string_view bytes) override;
  void ended(const error& cause) override;

  event_loop& loop_;
  owner& owner_;
  std::string address_;
  tls_keys keys_;
  std::optional<proxy_tunnel> tunnel_;
  std::chrono::nanoseconds timeout_;
  time_point deadline_;
  stage stage_ = stage::connecting;
  os::descriptor socket_; ///< While connecting.
  std::shared_ptr<connection> connection_;
  greeting_reader answer_;
};

} // namespace roost::channel
