#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <string>

namespace roost {

/// Zero turns a fault off. Random faults fall after numbers of bytes drawn from the seed.
struct fault_options {
  std::string target{};                ///< `IP:PORT`, where connections are passed on to.
  std::uint16_t port = 0;              ///< Where it listens on 127.0.0.1; 0 for any.
  std::uint64_t bytes_per_second = 0;  ///< Each way, over all connections.
  std::chrono::nanoseconds delay{};    ///< Each way.
  std::uint64_t reset_every_bytes = 0; ///< On average.
  std::uint64_t stall_every_bytes = 0; ///< On average.
  std::chrono::nanoseconds stall_time = std::chrono::seconds{1};
  std::uint64_t seed = 1;
};

struct fault_counts {
  std::uint64_t connections = 0;
  std::uint64_t bytes_to_target = 0;
  std::uint64_t bytes_from_target = 0;
  std::uint64_t resets = 0;
  std::uint64_t stalls = 0;
};

/// A bad network on loopback: a TCP proxy on a thread of its own. Any thread may switch it, and a
/// switch has taken effect when the call returns.
class fault_proxy {
public:
  /// Throws if the target is no numeric address, or the port is taken.
  explicit fault_proxy(const fault_options& options);
  ~fault_proxy();

  /// What to dial instead of the target.
  [[nodiscard]] std::string address() const;
  [[nodiscard]] fault_counts counts() const;

  /// Resets every connection at both ends, losing what was on its way.
  void reset_all();
  /// The present connections pass nothing any more, not even their end. New ones work.
  void stall_all();
  /// Until `heal`, nothing passes, and a new connection hears nothing.
  void partition();
  void heal();
  /// As `fault_options::reset_every_bytes`.
  void set_resets(std::uint64_t every_bytes);
  void set_rate(std::uint64_t bytes_per_second);
  void set_delay(std::chrono::nanoseconds delay);

private:
  class engine;
  std::unique_ptr<engine> engine_;
};

} // namespace roost
