#pragma once

#include "actors/channel/session/session.hpp"
#include "tests/simulation/timeline.hpp"

#include <deque>

namespace roost::simulation {

/// The two real sessions of a channel, over connections that are cut at any byte, stall and
/// overlap.
class simulated_channel {
public:
  struct party {
    const broker_options& options;
    channel::session::events& sink;
    /// Has the party's process deal with an event: at once, after a pause, or never.
    std::function<void(std::function<void()>)> act;
  };

  /// It begins to dial.
  simulated_channel(timeline& time, const party& dials, const party& listens);

  /// Puts on its way what one of the two has to send. Call it after each `act`.
  void flush(channel::session& from);

  /// Each end learns of it in its own time, and the listener perhaps never.
  void reset();
  /// The dialler may give the connection up, though its bytes still arrive.
  void stall(nanoseconds span);
  /// No byte arrives any more, on any connection.
  void sever() { severed_ = true; }

  channel::session dialler;
  channel::session listener;

private:
  struct connection {
    explicit connection(timeline& time) : up{time}, down{time} {}
    ordered_link up;
    ordered_link down;
    channel::greeting_reader answer;
    bool answered = false;
    bool cut = false;
  };

  void dial();
  void dial_again(nanoseconds within);
  void arrive(connection& way, bool up, std::string_view bytes);

  timeline& time_;
  std::function<void(std::function<void()>)> at_dialler_;
  std::function<void(std::function<void()>)> at_listener_;
  std::deque<connection> connections_;
  connection* dialled_ = nullptr;
  connection* accepted_ = nullptr;
  bool severed_ = false;
};

} // namespace roost::simulation
