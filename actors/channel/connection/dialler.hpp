#pragma once

#include "actors/channel/awake_timer.hpp"
#include "actors/channel/connection/attempt.hpp"
#include "actors/channel/connection/channel_end.hpp"
#include "actors/channel/loop/background_call.hpp"

#include <list>
#include <map>

namespace roost::channel {

/// Connects a channel whenever it has no connection. Each round asks for the route, and starts an
/// attempt at every address that has none under way; they overlap, and the first to succeed wins.
class dialler final : attempt::owner {
public:
  dialler(channel_end& end, dial_options wishes, const broker_options& options, event_loop& loop);

  /// Does what is due. It touches the channel whenever it wants to be called again.
  void advance();
  [[nodiscard]] std::optional<time_point> deadline() const;
  /// Gives a peer that falls silent as long to come back as it had to answer at first.
  void await_return() { end_.await_return(wishes_.patience.value_or(patience_max)); }

private:
  static constexpr std::chrono::years patience_max{100};

  struct answer {
    error cause;
    bool wrong = false;        ///< Something is there, and it is not our peer.
    bool is_successor = false; ///< It holds the key, and is of our peer's kind.
  };

  void progressed() override { end_.touch(); }
  void failed(const std::string& address, const error& cause) override;
  void answered(const std::string& address, std::shared_ptr<connection> secured,
                const wire::hello& theirs, std::string_view rest) override;

  void stop();
  void find_route();
  void begin_round(const error& thrown, route found);
  void look_up(const std::string& address);
  void enqueue(const os::endpoint& where);
  void start_attempt();
  void greet();
  void record(const std::string& address, answer what);
  [[nodiscard]] bool may_start() const;
  [[nodiscard]] bool grace_is_over() const;
  [[nodiscard]] error verdict() const;
  [[nodiscard]] std::string summary() const;
  [[nodiscard]] const std::optional<peer_info>& peer() const { return end_.protocol().peer(); }
  [[nodiscard]] peer_id expected() const { return peer() ? peer()->id : route_.expected; }

  channel_end& end_;
  dial_options wishes_;
  const broker_options& options_;
  event_loop& loop_;
  std::uint64_t token_;
  time_point began_;
  std::optional<awake_timer> patience_;
  bool active_ = false;
  bool warned_ = false;

  route route_;
  error no_route_;
  std::size_t tunnels_ = 0; ///< Through a proxy, the addresses are tried in turn.
  std::string last_good_;
  std::map<std::string, answer> answers_;
  std::optional<time_point> wrong_since_;

  time_point next_round_;
  time_point next_start_;
  std::chrono::nanoseconds back_off_{};
  std::chrono::nanoseconds first_timeout_;
  std::optional<background_call> finding_;
  std::map<std::string, background_call> lookups_;
  std::deque<os::endpoint> queue_;
  std::list<attempt> attempts_;
};

} // namespace roost::channel
