#pragma once

#include "actors/channel/hub.hpp"

#include <deque>
#include <map>
#include <unordered_map>
#include <variant>

namespace roost::store {

struct transfer_limits {
  std::uint64_t chunk_bytes = 256 << 10;
  /// Limits the bytes asked for and not yet written. A holder may owe as much as is still unused of
  /// the window. So one alone gets half, which is 220 Mbit/s at 600 ms, and one that stalls leaves
  /// as much to the others as it holds.
  std::uint64_t window_bytes = 32 << 20;
  /// Up to this total, a holder that owes nothing is asked for one chunk even if the window is
  /// full.
  std::uint64_t owed_bytes_max = 40 << 20;
};

/// Decides which range of which object to ask of whom. A fetch tries its holders in turn, and each
/// try over one channel is a transfer, which goes on where the last one stopped.
class transfer_planner {
public:
  /// The channel to ask a holder on, or 0 if there is none.
  using router = std::function<channel_id(const wire::holder&)>;

  struct send_pull {
    channel_id channel;
    wire::pull message;
  };
  /// The fetch has failed, since no holder is left to try.
  struct give_up {
    object_id id;
    std::vector<peer_id> failed;
  };
  using effect = std::variant<send_pull, give_up>;

  /// What to do with a chunk.
  struct verdict {
    enum class action : std::uint8_t {
      ignore,
      write, ///< Its bytes go to its offset. Call `written` once they are there.
      open,  ///< It names the holder's file. `end` or `cannot_open` follows.
    };
    action what = action::ignore;
    object_id id{};
  };

  transfer_planner(peer_id self, std::uint64_t site, router route, transfer_limits limits = {})
      : self_{self}, site_{site}, route_{std::move(route)}, limits_{limits} {}

  /// Starts a fetch, or adds holders to the one under way.
  void want(wire::source source);
  /// Starts pulling, now that there is room for the object.
  void begin(object_id id);
  /// Ends a fetch, because the object is complete or nobody wants it.
  void end(object_id id);

  [[nodiscard]] verdict chunk(channel_id channel, const wire::chunk& message, std::size_t bytes);
  void written(peer_id holder, std::uint64_t bytes);
  void cannot_open(object_id id);
  /// Restarts the transfers of a closed channel. The router must have stopped returning it.
  void closed(channel_id channel);
  void gone(peer_id peer);

  [[nodiscard]] std::optional<effect> next_effect();

  /// The bytes that have been asked for and not yet written.
  [[nodiscard]] std::uint64_t owed_bytes() const { return owed_bytes_; }
  [[nodiscard]] bool idle() const {
    return fetches_.empty() && transfers_.empty() && lanes_.empty();
  }
  /// Cross-checks the tables, and throws std::logic_error if they disagree.
  void validate() const;

private:
  using transfer_id = std::uint64_t;

  struct fetch {
    std::uint64_t size = 0;
    std::uint64_t received = 0;
    std::deque<wire::holder> holders{}; ///< The first is the one being asked.
    std::vector<peer_id> failed{};
    transfer_id transfer = 0;
    bool may_share = true;
  };
  /// One try at one holder. It outlives its fetch until the holder has sent what it owes, so that
  /// those bytes still count against the window.
  struct transfer {
    std::optional<object_id> id;
    peer_id holder = 0;
    channel_id channel = 0;
    std::uint64_t asked = 0;
    std::uint64_t received = 0;
  };
  /// One holder's outstanding bytes, and its transfers in the order of their turns.
  struct lane {
    std::uint64_t owed_bytes = 0;
    std::deque<transfer_id> turns;
  };

  void try_holder(object_id id);
  void fail_holder(object_id id);
  /// Forgets the transfer, and returns the object that it was fetching, if it still was.
  std::optional<object_id> drop(transfer_id number);
  void pull_more();
  bool pull_one(lane& from);

  peer_id self_;
  std::uint64_t site_;
  router route_;
  transfer_limits limits_;
  std::unordered_map<object_id, fetch> fetches_;
  std::map<transfer_id, transfer> transfers_;
  std::map<peer_id, lane> lanes_;
  std::deque<effect> effects_;
  transfer_id last_transfer_ = 0;
  peer_id last_served_ = 0;
  std::uint64_t owed_bytes_ = 0;
  bool changed_ = false;
};

} // namespace roost::store
