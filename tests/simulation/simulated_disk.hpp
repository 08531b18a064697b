#pragma once

#include "actors/journal/disk.hpp"
#include "actors/journal/format.hpp"
#include "tests/simulation/simulated_process.hpp"

namespace roost::simulation {

/// A write takes a while, and one that is cut short leaves any part of itself.
class simulated_disk : public journal::disk {
public:
  explicit simulated_disk(timeline& time) : time_{time} {}

  std::string take_contents() override {
    auto whole = journal::read(bytes_, "simulated");
    ++whole.generation;
    return bytes_ = journal::write(whole);
  }

  void append(hub& host, std::string commit, std::function<void(const error&)> done) override {
    using namespace std::chrono_literals;
    under_way_ = std::move(commit);
    auto& writer = dynamic_cast<simulated_process&>(host);
    writer.later(time_.up_to(time_.one_in(20) ? 60ms : 2ms), [this, done] {
      if (std::exchange(fails_, false))
        return done(storage_failed{{}, "the disk is full"});
      bytes_ += std::exchange(under_way_, {});
      done({});
    });
  }

  void fail_next_write() { fails_ = true; }

  /// Its writer has died.
  void tear() {
    if (!under_way_.empty() && time_.one_in(3))
      under_way_[time_.below(under_way_.size())] ^= 1;
    else if (time_.one_in(2))
      under_way_.resize(time_.below(under_way_.size() + 1));
    bytes_ += std::exchange(under_way_, {});
  }

  [[nodiscard]] journal::image contents() const { return journal::read(bytes_, "simulated"); }

private:
  timeline& time_;
  std::string bytes_ = journal::write({.era = 1});
  std::string under_way_;
  bool fails_ = false;
};

} // namespace roost::simulation
