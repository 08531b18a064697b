#include "tools/fault_proxy/fault_proxy.hpp"

#include "actors/os/network/sockets.hpp"

#include <algorithm>
#include <array>
#include <deque>
#include <list>
#include <mutex>
#include <random>
#include <thread>

#include <poll.h>

namespace roost {

namespace {

using namespace std::chrono_literals;
using steady = std::chrono::steady_clock;

constexpr std::size_t read_bytes_max = 64 << 10;
/// What one direction of a connection holds, without a delay and with one.
constexpr std::size_t held_bytes_max = 256 << 10;
constexpr std::size_t delayed_bytes_max = 32 << 20;
constexpr auto never = steady::time_point::max();

/// Bytes on their way; none stand for the end of the stream.
struct packet {
  steady::time_point due;
  std::string bytes;
};

struct direction {
  std::deque<packet> packets;
  std::size_t held_bytes = 0;
  bool source_ended = false;
};

/// Side 0 is the dialler and side 1 the target. `from[i]` holds what was read from side i.
struct circuit {
  std::array<os::descriptor, 2> sockets;
  std::array<direction, 2> from{};
  steady::time_point stalled_until{};
  bool broken = false;

  /// Makes closing the sockets send a reset.
  void abort() {
    const linger at_once{.l_onoff = 1, .l_linger = 0};
    for (const auto& socket : sockets)
      ::setsockopt(socket.get(), SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
    broken = true;
  }

  [[nodiscard]] bool over() const {
    return broken || std::all_of(from.begin(), from.end(), [](const auto& each) {
             return each.source_ended && each.packets.empty();
           });
  }
};

os::endpoint numeric_endpoint(const os::host_port& address) {
  if (const auto found = os::parse_endpoint(address))
    return *found;
  throw std::invalid_argument{"the target must be an IP address, not " + address.host};
}

} // namespace

class fault_proxy::engine {
public:
  explicit engine(const fault_options& chosen)
      : options{chosen}, target_{numeric_endpoint(os::split_address(chosen.target))},
        listener_{os::listen_on(numeric_endpoint({.host = "127.0.0.1", .port = chosen.port}))},
        random_{chosen.seed}, until_reset_{draw(chosen.reset_every_bytes)},
        until_stall_{draw(chosen.stall_every_bytes)}, thread_{[this] { run(); }} {}

  ~engine() {
    change([this] { stopping_ = true; });
    thread_.join();
  }

  template <class Action>
  void change(Action action) {
    const std::scoped_lock lock{mutex};
    action();
    os::signal_event(wake_.get());
  }

  [[nodiscard]] std::string address() const {
    return os::join_address(os::local_endpoint(listener_.get()).numeric());
  }

  void set_resets(std::uint64_t every_bytes) {
    until_reset_ = draw(options.reset_every_bytes = every_bytes);
  }

  std::mutex mutex;
  fault_options options;
  fault_counts counts;
  std::list<circuit> circuits;
  bool partitioned = false;

private:
  std::uint64_t draw(std::uint64_t mean) {
    return mean == 0 ? UINT64_MAX : 1 + random_() % (2 * mean);
  }

  void run() {
    std::unique_lock lock{mutex};
    while (!stopping_) {
      now_ = steady::now();
      wake_at_ = never;
      awaited_.assign(1, {.fd = wake_.get(), .events = POLLIN, .revents = 0});
      if (!partitioned)
        step();
      const auto wait = std::chrono::ceil<std::chrono::milliseconds>(
          std::clamp<steady::duration>(wake_at_ - now_, 0s, 1h));
      lock.unlock();
      ::poll(awaited_.data(), awaited_.size(), static_cast<int>(wait.count()));
      os::clear_event(wake_.get());
      lock.lock();
    }
  }

  void step() {
    accept();
    for (auto& each : circuits) {
      for (std::size_t side = 0; side < 2; ++side) {
        if (!each.broken && !wait_until(each.stalled_until)) {
          read(each, side);
          write(each, side);
        }
      }
    }
    circuits.remove_if([](const auto& each) { return each.over(); });
    // Each takes its turn at being first in line for the rate.
    if (!circuits.empty())
      circuits.splice(circuits.end(), circuits, circuits.begin());
  }

  /// True, and a wake-up, if that time is still to come.
  bool wait_until(steady::time_point when) {
    if (when > now_)
      wake_at_ = std::min(wake_at_, when);
    return when > now_;
  }

  void await(const os::descriptor& socket, short events) {
    awaited_.push_back({.fd = socket.get(), .events = events, .revents = 0});
  }

  void accept() {
    try {
      while (auto arrival = os::accept_from(listener_.get())) {
        circuits.push_back({.sockets = {std::move(arrival->socket), os::start_connect(target_)}});
        ++counts.connections;
      }
      await(listener_, POLLIN);
    } catch (const std::system_error&) {
      wait_until(now_ + 10ms); // The dialler sees its connection closed, or waits in the backlog.
    }
  }

  void read(circuit& path, std::size_t side) {
    auto& way = path.from[side];
    const auto rate = options.bytes_per_second;
    if (way.source_ended || (rate > 0 && wait_until(free_at_[side])) ||
        way.held_bytes >= (options.delay > 0s ? delayed_bytes_max : held_bytes_max))
      return;
    await(path.sockets[side], POLLIN);
    const auto wanted =
        rate == 0 ? read_bytes_max : std::clamp<std::size_t>(rate / 100, 1, read_bytes_max);
    const auto count = ::recv(path.sockets[side].get(), buffer_.data(), wanted, MSG_DONTWAIT);
    if (count < 0 && errno == EAGAIN)
      return;
    const auto bytes = static_cast<std::size_t>(std::max<ssize_t>(count, 0));
    way.source_ended = bytes == 0;
    way.held_bytes += bytes;
    way.packets.push_back({.due = now_ + options.delay, .bytes = {buffer_.data(), bytes}});
    // A little credit makes up for waking late.
    if (rate > 0)
      free_at_[side] = std::max(free_at_[side], now_ - 10ms) +
                       std::chrono::nanoseconds{bytes * std::nano::den / rate};
  }

  void write(circuit& path, std::size_t side) {
    auto& way = path.from[side];
    const auto& socket = path.sockets[1 - side];
    while (!way.packets.empty() && !path.broken && !wait_until(path.stalled_until) &&
           !wait_until(way.packets.front().due)) {
      auto& bytes = way.packets.front().bytes;
      if (bytes.empty()) {
        ::shutdown(socket.get(), SHUT_WR);
        return way.packets.pop_front();
      }
      const auto offered = std::min<std::uint64_t>({bytes.size(), until_reset_, until_stall_});
      const auto count = ::send(socket.get(), bytes.data(), offered, MSG_DONTWAIT | MSG_NOSIGNAL);
      if (count < 0)
        return errno == EAGAIN ? await(socket, POLLOUT) : path.abort();
      const auto sent = static_cast<std::size_t>(count);
      if (bytes.erase(0, sent).empty())
        way.packets.pop_front();
      way.held_bytes -= sent;
      (side == 0 ? counts.bytes_to_target : counts.bytes_from_target) += sent;
      wake_at_ = now_; // There may be room to read again.
      inflict_faults(path, sent);
    }
  }

  void inflict_faults(circuit& path, std::size_t sent) {
    if ((until_stall_ -= sent) == 0) {
      until_stall_ = draw(options.stall_every_bytes);
      path.stalled_until = now_ + options.stall_time;
      ++counts.stalls;
    }
    if ((until_reset_ -= sent) == 0) {
      until_reset_ = draw(options.reset_every_bytes);
      path.abort();
      ++counts.resets;
    }
  }

  os::endpoint target_;
  os::descriptor listener_;
  os::descriptor wake_ = os::make_event();
  std::mt19937_64 random_;
  std::uint64_t until_reset_;
  std::uint64_t until_stall_;
  std::array<steady::time_point, 2> free_at_{}; ///< When the rate next allows a read, each way.
  std::array<char, read_bytes_max> buffer_{};
  std::vector<pollfd> awaited_;
  steady::time_point now_;
  steady::time_point wake_at_;
  bool stopping_ = false;
  std::thread thread_;
};

fault_proxy::fault_proxy(const fault_options& options)
    : engine_{std::make_unique<engine>(options)} {}

fault_proxy::~fault_proxy() = default;

std::string fault_proxy::address() const {
  return engine_->address();
}

fault_counts fault_proxy::counts() const {
  const std::scoped_lock lock{engine_->mutex};
  return engine_->counts;
}

void fault_proxy::reset_all() {
  engine_->change([this] {
    for (auto& each : engine_->circuits)
      each.abort();
    engine_->counts.resets += engine_->circuits.size();
    engine_->circuits.clear();
  });
}

void fault_proxy::stall_all() {
  engine_->change([this] {
    for (auto& each : engine_->circuits)
      each.stalled_until = never;
    engine_->counts.stalls += engine_->circuits.size();
  });
}

void fault_proxy::partition() {
  engine_->change([this] { engine_->partitioned = true; });
}

void fault_proxy::heal() {
  engine_->change([this] { engine_->partitioned = false; });
}

void fault_proxy::set_resets(std::uint64_t every_bytes) {
  engine_->change([&] { engine_->set_resets(every_bytes); });
}

void fault_proxy::set_rate(std::uint64_t bytes_per_second) {
  engine_->change([&] { engine_->options.bytes_per_second = bytes_per_second; });
}

void fault_proxy::set_delay(std::chrono::nanoseconds delay) {
  engine_->change([&] { engine_->options.delay = delay; });
}

} // namespace roost
