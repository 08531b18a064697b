#pragma once

#include <roost/error.hpp>
#include <roost/fl/privacy.hpp>
#include <roost/fl/strategy.hpp>

// What the server side chooses, and what it gets back.

namespace roost::fl {

/// How a node sends its update: whole, or as a scaled difference with error feedback.
enum class compression : std::uint8_t { none, float16, int8 };

/// Reads "none", "float16" or "int8". Throws `invalid_request`.
compression parse_compression(std::string_view name);

/// What became of one node's part in a round.
struct node_result {
  std::string node{};
  std::int64_t num_examples = 0;
  metric_map metrics{};
  std::uint64_t update_bytes = 0;
  std::string absence{}; ///< Why it was not counted; empty if it was.
  error failure{};       ///< The node's own error, or why its update was rejected.
  text_map texts{};
  seconds duration{0};         ///< From being asked to having answered.
  std::uint32_t staleness = 0; ///< In buffered rounds: the rounds that closed while it worked.
};

struct privacy_result {
  double epsilon = 0; ///< Spent by the run so far.
  double delta = 0;
  double clip = 0;
  double next_clip = 0;
};

/// The training or the evaluation of one round.
struct phase_result {
  std::vector<node_result> nodes{}; ///< All that were asked, by name.
  metric_map metrics{};             ///< By default means, weighted by the number of examples.
  seconds duration{0};
};

/// Round 0 is the initial model.
struct round_result {
  std::uint32_t round = 0;
  std::string model_hash{};
  phase_result training{};
  phase_result evaluation{};
  metric_map central{};  ///< What the link's own `evaluate` gave.
  bool complete = false; ///< False while the nodes still evaluate.
  std::string strategy{};
  settings config{};
  std::optional<privacy_result> privacy{};
  bool secure_aggregation = false;
};

struct link_options {
  std::string directory{}; ///< Keys, updates and checkpoints. A run that is there is resumed.
  tensors model{};         ///< The initial one; may be empty to resume.
  std::shared_ptr<fl::strategy> strategy{}; ///< By default, FedAvg.
  std::uint32_t rounds = 1;
  std::uint32_t min_nodes = 1;  ///< The first round waits for this many to connect.
  double fraction_train = 1;    ///< The share of the invited nodes that is sampled each round.
  double fraction_evaluate = 1; ///< Likewise; with 0, nodes do not evaluate.
  /// The fewest updates that make a round. By default `min_nodes` times `fraction_train`.
  std::uint32_t quorum = 0;
  /// For a round's training, and again for its evaluation. Without one, a round that has its quorum
  /// waits for the others three times as long as the slowest answer took, and at least `liveness`.
  seconds deadline{0};
  fl::compression compression = compression::none;
  settings config{};

  // These run on a thread of the link's. What they throw ends the run, which can be resumed.
  std::function<settings(std::uint32_t round)> configure{}; ///< Overrides `config`.
  std::function<metric_map(std::uint32_t round, const tensors& model)> evaluate{};
  std::function<void(const round_result&)> on_round{};

  std::string listen{}; ///< `HOST:PORT`; by default as last time, or any port of 127.0.0.1.
  seconds liveness{30}; ///< A connection that is silent for a third of this is replaced.
  std::uint64_t seed = 1;
  std::uint32_t keep_checkpoints = 3; ///< The newest; 0 keeps all.

  std::optional<differential_privacy> privacy{};
  bool secure_aggregation = false; ///< The link learns only the sum of the updates.
  /// Closes each round at this many updates, and lets the other nodes work on (FedBuff).
  std::uint32_t buffer_size = 0;
  /// An update is rejected if it lies this many times further from the model than the median
  /// update does, than the model does from zero, and than 1. 0 accepts any.
  double outlier_factor = 1e4;
  /// `sum`, `min` or `max`, for the metrics that match a glob pattern and are not to be averaged.
  text_map metric_rules{};
  /// In place of those rules: makes a phase's metrics from the nodes that were counted.
  std::function<metric_map(const std::vector<node_result>&)> aggregate_metrics{};
};

struct run_result {
  tensors model{};
  std::vector<round_result> history{}; ///< Indexed by round.
};

struct node_progress {
  std::string node{};
  bool connected = false;
  /// idle, asked, downloading, working, uploading, committing, done or failed.
  std::string stage{};
  std::uint64_t bytes = 0; ///< Of a transfer, so far
  std::uint64_t bytes_total = 0;
};

struct run_status {
  /// gathering, training, aggregating, evaluating, finished, failed or stopped.
  std::string state{};
  std::uint32_t round = 0;
  std::uint32_t rounds = 0;
  error failure{};
  std::vector<node_progress> nodes{};
  std::vector<round_result> history{};
  std::string
      reason{}; ///< While it gathers: how many nodes it has and needs. Or why it ended early.
};

// These work on a link's directory, whether or not the link runs. They throw roost::error.

/// Gives a node a key of its own, and writes its invitation to `file`. The address is the one that
/// the node dials; by default, where the link last listened. With `public_key`, the PEM file of the
/// node's public key or certificate, the invitation holds no secret, and the link none of the
/// node's.
void invite(const std::string& directory, const std::string& node, const std::string& file,
            const std::string& address = {}, const std::string& public_key = {});
/// For a node's owner: writes a new private key to `file`, and its public key to `file.pub`.
void make_key(const std::string& file);
/// Ends a node's access, within a second if it is connected.
void revoke(const std::string& directory, const std::string& node);
run_status status(const std::string& directory);

std::string to_json(const round_result& result);
std::string to_json(const run_status& status);
/// An SVG image with a panel for each metric, and one for the nodes that were counted.
std::string plot(const std::vector<round_result>& history);

} // namespace roost::fl
