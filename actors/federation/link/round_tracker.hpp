#pragma once

#include "actors/base/time.hpp"
#include "actors/federation/records/phase_plan.hpp"

namespace roost::fl {

/// The link's decisions during one phase. For each node that was asked:
///
///     asked --> downloading --> working --offer--> uploading --commit--> committing --> done
///                                                      ^------ damaged -------'
///
/// Any stage may lead to `failed`. A lost connection changes no stage.
class round_tracker {
public:
  struct tell {
    std::string node;
    wire::fl_message message;
  };
  /// Delete what has arrived of the node's update.
  struct discard {
    std::string node;
  };
  /// Check the update and store the outcome. Answer with `stored`, `damaged` or `rejected`.
  struct commit {
    std::string node;
    wire::fl_outcome outcome;
  };
  using effect = std::variant<tell, discard, commit>;

  static constexpr int damaged_uploads_max = 3;
  static constexpr std::size_t failure_bytes_max = 64 << 10;

  round_tracker(phase_plan plan, std::optional<time_point> deadline);
  /// Goes on from where each node stood, if its task is the same.
  void take_over(const round_tracker& previous);
  /// Call it after the events of each moment. It times the answers, and the last byte that moved.
  void note_time(time_point now);

  void connected(const std::string& node);
  void disconnected(const std::string& node);
  /// If the node is invited again and connects, it starts afresh.
  void revoked(const std::string& node);
  void delivered(const std::string& node, std::uint64_t model_bytes);
  void on(const std::string& node, const wire::fl_holding& holding);
  void on(const std::string& node, const wire::fl_offer& offer);
  void on(const std::string& node, const wire::fl_commit& request);
  /// Whether these are the next bytes of the node's update. If so, write them.
  [[nodiscard]] bool admit(const std::string& node, const wire::fl_chunk& chunk, std::size_t bytes);

  void stored(const std::string& node);
  void damaged(const std::string& node);
  void rejected(const std::string& node, const error& why);

  [[nodiscard]] std::vector<effect> take_effects() { return std::exchange(effects_, {}); }

  /// All have answered or the deadline has passed, and no commit is under way.
  [[nodiscard]] bool may_close(time_point now) const;
  [[nodiscard]] std::vector<node_result> results() const;
  [[nodiscard]] node_progress progress(const std::string& node) const;
  [[nodiscard]] const phase_plan& plan() const { return plan_; }
  [[nodiscard]] bool is_connected(const std::string& node) const;
  /// The configured deadline, or else when the wait for late nodes ends.
  [[nodiscard]] std::optional<time_point> deadline() const;

private:
  enum class stage : std::uint8_t {
    asked,
    downloading,
    working,
    uploading,
    committing,
    done,
    failed
  };

  struct member {
    stage at = stage::asked;
    bool connected = false;
    bool need_told = false; ///< On its present channel.
    bool in_commit = false;
    int damaged_uploads = 0;
    std::uint64_t model_bytes = 0;
    file_identity arrived{};
    wire::fl_outcome outcome{};
    bool is_on_roster = true;
    bool is_awaited = true;
    bool is_revoked = false;
    // The furthest that its transfers have come. Sending bytes again is no progress.
    std::uint64_t downloaded = 0;
    std::uint64_t uploaded = 0;
    std::optional<time_point> asked{};
    std::optional<seconds> took{};
  };

  member* open_member(const std::string& node);
  [[nodiscard]] std::size_t count(stage at) const;
  [[nodiscard]] bool is_decided() const;
  void order(const std::string& node, wire::fl_duty duty);
  void ask_for_update(const std::string& node, member& who);
  void begin_commit(const std::string& node, member& who);
  void fail(const std::string& node, member& who, const error& why);
  [[nodiscard]] std::string fault_in(const wire::fl_outcome& outcome) const;
  [[nodiscard]] std::string absence(const member& who) const;

  phase_plan plan_;
  std::optional<time_point> deadline_;
  std::optional<time_point> late_from_; ///< When the quorum settled, or a transfer last advanced.
  bool has_moved_ = false;
  std::map<std::string, member> members_;
  std::vector<effect> effects_;
};

} // namespace roost::fl
