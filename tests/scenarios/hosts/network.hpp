#pragma once

#include "actors/os/descriptor.hpp"

#include <functional>
#include <string>
#include <vector>

// The test process lives in a network namespace of its own, with a bridge that each machine plugs
// into. Nothing of it is visible outside, and it all goes with the process.

namespace roost::scenario {

using words = std::vector<std::string>;
words operator+(words first, const words& second);

/// Runs this program anew inside its namespace, unless that is not permitted or the variable
/// ROOST_SCENARIO_LOOPBACK is set. Call it before there are threads.
void enter_own_network(char** argv);
/// If so, processes may also have mount namespaces.
bool has_namespaces();
inline constexpr const char* no_namespaces = "needs namespaces: unshare, and ip from iproute2";

/// Whether `sh -c script` succeeds.
bool succeeds(const std::string& script);

/// A network namespace on the bridge.
class machine {
public:
  /// The test's own address on the bridge.
  static constexpr const char* client_address = "10.87.0.1";

  machine();

  [[nodiscard]] std::string address() const;
  [[nodiscard]] std::string address_v6() const;
  /// What goes before a command that is to run here.
  [[nodiscard]] words launcher() const;
  /// Calls `action` on a thread whose sockets, and whose threads' sockets, are this machine's.
  void within(const std::function<void()>& action) const;

  /// An unplugged machine's packets vanish, both ways.
  void plug(bool in) const;
  /// Its packets to that address vanish.
  void drop_packets_to(const std::string& other) const;

private:
  [[nodiscard]] std::string path() const;
  [[nodiscard]] std::string cable() const;

  int number_;
  os::descriptor namespace_;
};

} // namespace roost::scenario
