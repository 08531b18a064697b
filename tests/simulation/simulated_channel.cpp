#include "tests/simulation/simulated_channel.hpp"

namespace roost::simulation {

using namespace std::chrono_literals;
using channel::session;

simulated_channel::simulated_channel(timeline& time, const party& dials, const party& listens)
    : dialler{session::side::dialler, dials.options, dials.sink},
      listener{session::side::listener, listens.options, listens.sink}, time_{time},
      at_dialler_{dials.act}, at_listener_{listens.act} {
  dial();
}

void simulated_channel::dial() {
  dialler.disconnect();
  auto* way = dialled_ = &connections_.emplace_back(time_);
  if (time_.one_in(5))
    way->up.stall(time_.up_to(20ms));
  way->up.send([this, way, hello = dialler.greeting()] {
    if (!severed_)
      at_listener_([this, way, hello] {
        if (!listener.is_fresh(hello))
          return;
        accepted_ = way;
        listener.connect(hello);
      });
  });
}

void simulated_channel::dial_again(nanoseconds within) {
  time_.after(time_.up_to(within), [this, way = dialled_] {
    at_dialler_([this, way] {
      if (dialled_ == way)
        dial();
    });
  });
}

void simulated_channel::flush(session& from) {
  const bool up = &from == &dialler;
  auto* way = up ? dialled_ : accepted_;
  for (auto pieces = from.output(); !pieces.empty(); pieces = from.output()) {
    std::string bytes;
    for (const auto piece : pieces)
      bytes += piece;
    for (std::size_t at = 0, size = 0; at < bytes.size(); at += size) {
      size = time_.one_in(2) ? bytes.size() : 1 + time_.below(time_.one_in(3) ? 40 : bytes.size());
      (up ? way->up : way->down).send([this, way, up, part = bytes.substr(at, size)]() mutable {
        if (!severed_ && !way->cut)
          (up ? at_listener_
              : at_dialler_)([this, way, up, part = std::move(part)] { arrive(*way, up, part); });
      });
    }
  }
}

void simulated_channel::arrive(connection& way, bool up, std::string_view bytes) {
  if (&way != (up ? accepted_ : dialled_))
    return;
  if (!up && !way.answered) {
    way.answered = way.answer.read(bytes) == channel::greeting_reader::status::complete;
    if (way.answered)
      dialler.connect(way.answer.hello());
  }
  (up ? listener : dialler).read(bytes);
}

void simulated_channel::reset() {
  dialled_->cut = true;
  dial_again(10ms);
  time_.after(time_.up_to(time_.one_in(2) ? 10ms : 1s), [this, way = dialled_] {
    at_listener_([this, way] {
      if (accepted_ == way)
        listener.disconnect();
    });
  });
}

void simulated_channel::stall(nanoseconds span) {
  (time_.one_in(2) ? dialled_->up : dialled_->down).stall(span);
  if (time_.one_in(2))
    dial_again(span);
}

} // namespace roost::simulation
