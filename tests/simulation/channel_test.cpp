// The two sessions of a channel, over connections that are cut at any byte, stall and overlap.

#include "actors/channel/session.hpp"
#include "tests/simulation/seeds.hpp"
#include "tests/simulation/timeline.hpp"

#include <deque>

namespace roost::simulation {
namespace {

using namespace std::chrono_literals;
using channel::session;

std::string letter(std::uint64_t number, std::size_t bytes) {
  std::string text(bytes, static_cast<char>(number));
  for (std::size_t at = 0; at < bytes; at += 13)
    text[at] = static_cast<char>(at / 13);
  return text;
}

/// The workload: numbered messages in both lanes, which have to arrive once and in order.
struct correspondent final : session::events {
  explicit correspondent(session::side side) : core{side, options, *this} {}

  void write(timeline& time) {
    const auto bytes = 1 + time.below(time.one_in(40) ? 600'000 : 300);
    if (time.one_in(2))
      return core.send(wire::tunnel{.client = sent[0], .batch = letter(sent[0]++, bytes)});
    const auto text = std::make_shared<std::string>(letter(sent[1], bytes));
    core.send_bulk(wire::tunnel{.client = sent[1]++}, {text, std::as_bytes(std::span{*text})});
  }

  void opened(const peer_info& /*peer*/) override {
    require(!std::exchange(open, true), "a channel opened twice");
  }

  void received(wire::message&& message, std::span<const std::byte> payload) override {
    const auto& [number, batch] =
        std::pair{std::get<wire::tunnel>(message).client, std::get<wire::tunnel>(message).batch};
    const auto text =
        batch + std::string{reinterpret_cast<const char*>(payload.data()), payload.size()};
    require(number == got.at(payload.empty() ? 0 : 1)++, "a message was lost or came twice");
    require(text == letter(number, text.size()), "a message changed on its way");
  }

  broker_options options;
  session core;
  std::array<std::uint64_t, 2> sent{};
  std::array<std::uint64_t, 2> got{};
  bool open = false;
};

class channel_world {
public:
  explicit channel_world(std::uint64_t seed) : time_{seed} {}

  std::uint64_t run() {
    dial();
    for (auto* side : {&dialler_, &listener_})
      time_.strike(40, 200ms, [this, side] {
        side->write(time_);
        flush();
      });
    time_.strike(time_.below(30), 300ms, [this] { reset(); });
    time_.strike(time_.below(6), 300ms, [this] { stall(); });
    time_.run_for(10s);
    require(dialler_.got == listener_.sent && listener_.got == dialler_.sent, "mail is missing");
    for (auto* side : {&dialler_, &listener_})
      side->core.heartbeat();
    flush();
    time_.run_for(10s);
    require(dialler_.core.retained_bytes() + listener_.core.retained_bytes() == 0,
            "delivered bytes are still held");
    part();
    return time_.fingerprint();
  }

private:
  struct connection {
    explicit connection(timeline& time) : up{time}, down{time} {}
    ordered_link up;
    ordered_link down;
    channel::greeting_reader answer;
    bool answered = false;
    bool cut = false;
  };

  /// What was said before a farewell arrives before it.
  void part() {
    auto [leaver, stayer] =
        time_.one_in(2) ? std::pair{&dialler_, &listener_} : std::pair{&listener_, &dialler_};
    const error reason = cancelled{{}, "done"};
    for (int i = 0; i < 5; ++i)
      leaver->write(time_);
    leaver->core.close(reason);
    flush();
    time_.strike(time_.below(3), 2ms, [this] { reset(); });
    time_.run_for(10s);
    require(stayer->got == leaver->sent, "a farewell passed a message");
    require(stayer->core.over() && stayer->core.reason() == reason, "a farewell was lost");
  }

  void dial() {
    dialler_.core.disconnect();
    auto* way = dialled_ = &connections_.emplace_back(time_);
    if (time_.one_in(5))
      way->up.stall(time_.up_to(50ms));
    way->up.send([this, way, hello = dialler_.core.greeting()] {
      if (!listener_.core.is_fresh(hello))
        return;
      accepted_ = way;
      listener_.core.connect(hello);
      flush();
    });
  }

  void flush() {
    const auto drain = [this](session& from, connection* way, bool up) {
      for (auto pieces = from.output(); !pieces.empty(); pieces = from.output()) {
        std::string bytes;
        for (const auto piece : pieces)
          bytes += piece;
        for (std::size_t at = 0, size = 0; at < bytes.size(); at += size) {
          size = 1 + time_.below(time_.one_in(4) ? 40 : 2 * bytes.size());
          (up ? way->up : way->down).send([this, way, up, part = bytes.substr(at, size)] {
            arrive(*way, up, part);
          });
        }
      }
    };
    drain(dialler_.core, dialled_, true);
    drain(listener_.core, accepted_, false);
  }

  void arrive(connection& way, bool up, std::string_view bytes) {
    if (way.cut || &way != (up ? accepted_ : dialled_))
      return;
    if (!up && !way.answered) {
      way.answered = way.answer.read(bytes) == channel::greeting_reader::status::complete;
      if (way.answered)
        dialler_.core.connect(way.answer.hello());
    }
    (up ? listener_ : dialler_).core.read(bytes);
    flush();
  }

  /// Each end learns of it in its own time, and the listener perhaps never.
  void reset() {
    auto* way = dialled_;
    way->cut = true;
    time_.after(time_.up_to(10ms), [this, way] {
      if (dialled_ == way)
        dial();
    });
    time_.after(time_.up_to(time_.one_in(2) ? 10ms : 1s), [this, way] {
      if (accepted_ == way)
        listener_.core.disconnect();
    });
  }

  /// The dialler may give the connection up, though its bytes still arrive.
  void stall() {
    (time_.one_in(2) ? dialled_->up : dialled_->down).stall(time_.up_to(100ms));
    if (time_.one_in(2))
      time_.after(time_.up_to(50ms), [this] { dial(); });
  }

  timeline time_;
  correspondent dialler_{session::side::dialler};
  correspondent listener_{session::side::listener};
  std::deque<connection> connections_;
  connection* dialled_ = nullptr;
  connection* accepted_ = nullptr;
};

TEST(ChannelSimulation, DeliversOnceAndInOrderOverAnyResets) {
  simulate(200, [](auto seed) { return channel_world{seed}.run(); });
}

} // namespace
} // namespace roost::simulation
