#pragma once

#include "actors/channel/hub.hpp"
#include "actors/os/memory/shared_memory.hpp"

#include <roost/result.hpp>

#include <span>

namespace roost {

/// A stored object in this process's address space. `pin` keeps it in its place.
struct loaded_object {
  std::shared_ptr<void> pin{};
  os::mapping view{};
};

struct load_failure {
  error cause{};
  std::vector<peer_id> failed{}; ///< Holders that did not deliver, to report to the scheduler.
};

/// On whose behalf a client submits.
struct submitter {
  task_id parent{};
  peer_id tenant = 0;
  object_id actor{}; ///< Set if `parent` is an incarnation of this actor.
  bool holds_slot = false;
  bool overlaps_calls = false; ///< That actor may run several calls at once.
};

/// How a client's session reaches the cluster: through its own broker, or through the nanny of the
/// worker that it is in. Any thread calls it, and holds no lock of the session's.
class client_port {
public:
  virtual ~client_port() = default;

  /// Signals that the session has messages for `take_messages`.
  virtual void wake() = 0;
  /// Copies a large value to where the cluster can get it, and returns who holds it. Throws.
  virtual peer_id store(object_id id, std::span<const std::span<const std::byte>> pieces) = 0;
  virtual std::variant<loaded_object, load_failure> load(const wire::source& source) = 0;
  [[nodiscard]] virtual submitter on_behalf_of() const = 0;
  /// Whether the cluster is this client's own, on one host.
  [[nodiscard]] virtual bool is_local() const { return false; }
  /// The environment of the workers that are to run this client's functions. Throws.
  virtual wire::environment environment() = 0;
  /// Lets nannies fetch what `keep_environment` has kept under that name. False if this port
  /// cannot.
  virtual bool offer_environment(const std::string& /*name*/) { return false; }
  /// Tells the scheduler what the process waits for.
  virtual void report(const wire::waiting& waits) = 0;
  /// Whether a thread waits for the port itself: for room, an object, or a worker's next task.
  [[nodiscard]] virtual bool is_awaited() const { return false; }
};

/// Map a stored object, and write one to a file. Both throw `storage_failed`.
os::mapping map_object(const wire::location& place);
void write_object(int file, std::uint64_t offset,
                  std::span<const std::span<const std::byte>> pieces);
std::uint64_t total_size(std::span<const std::span<const std::byte>> pieces);

} // namespace roost
