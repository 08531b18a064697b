#include "actors/federation/access/key_reader.hpp"

namespace roost::fl {

namespace {

constexpr std::chrono::milliseconds key_reading_interval{500};
/// Between two readings, however many strangers dial.
constexpr std::chrono::milliseconds key_reading_pause{10};

} // namespace

key_ring key_reader::ring() {
  return [this](const std::string& key_name) { return table_.look_up(key_name); };
}

std::optional<time_point> key_reader::due() const {
  if (under_way_ > 0)
    return std::nullopt;
  const time_point soonest = last_finished_ + key_reading_pause;
  return table_.is_awaited() ? soonest : std::max(routine_, soonest);
}

void key_reader::read(hub& host, std::function<void(const error&)> done) {
  routine_ = host.now() + key_reading_interval;
  ++under_way_;
  table_.begin_reading();
  const auto found = std::make_shared<issued_keys>();
  host.offload(
      helper::disk_writer, [this, found] { *found = read_keys(directory_); },
      [this, &host, found, done = std::move(done)](const error& thrown) {
        --under_way_;
        last_finished_ = host.now();
        if (!thrown)
          table_.replace(std::move(*found));
        done(thrown);
      });
}

} // namespace roost::fl
