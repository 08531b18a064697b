#pragma once

#include "actors/channel/hub.hpp"
#include "actors/journal/format.hpp"

namespace roost::journal {

/// A role whose state a `recorder` journals. Its channel ids are its peers' ids. At its start it
/// gets these calls, in this order, with no `settle` in between:
///
/// `restore`, `start`, `known` for each peer, `returned` for each that comes back, `received` for
/// what they send again, `recovered`, `closed` for each that stayed away
class recoverable : public role {
public:
  virtual void restore(const image& saved, time_point now) = 0;
  /// Announces a peer of the previous scheduler, in place of `opened`.
  virtual void known(const peer_info& peer) = 0;
  virtual void returned(const peer_info& peer, wire::resume&& state) = 0;
  /// Sees every message that was sent again, before any is received.
  virtual void expect(const wire::message& message) = 0;
  /// Whether the message depends on one that has not been received yet.
  [[nodiscard]] virtual bool is_premature(const wire::message& message) = 0;
  virtual void recovered(bool nannies_are_missing) = 0;

  /// Writes what has changed since the last call. Called after a `settle`.
  virtual void save(changes& out) = 0;
};

} // namespace roost::journal
