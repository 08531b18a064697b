#include "actors/federation/rounds/options.hpp"

#include "actors/base/log.hpp"
#include "actors/federation/checks.hpp"
#include "actors/federation/conversions.hpp"
#include "actors/federation/privacy/ledger.hpp"
#include "actors/federation/privacy/secure_sum.hpp"
#include "actors/federation/strategies/sampling.hpp"
#include "actors/federation/strategies/scaffold.hpp"
#include "actors/os/network/sockets.hpp"

namespace roost::fl {

namespace {

void check_values(const link_options& options) {
  constexpr seconds time_max = std::chrono::years{10};
  if (options.directory.empty())
    refuse("a link needs a directory of its own");
  if (!(options.fraction_train > 0 && options.fraction_train <= 1))
    refuse("fraction_train is {}, and must be over 0 and at most 1", options.fraction_train);
  if (!(options.fraction_evaluate >= 0 && options.fraction_evaluate <= 1))
    refuse("fraction_evaluate is {}, and must be between 0 and 1", options.fraction_evaluate);
  if (!(options.deadline.count() >= 0 && options.deadline.count() <= time_max.count()))
    refuse("the deadline must be between 0, for none, and 10 years");
  if (!(options.liveness.count() >= 0.01 && options.liveness.count() <= time_max.count()))
    refuse("the liveness timeout must be between 10ms and 10 years");
  if (!(options.outlier_factor == 0 || options.outlier_factor > 1))
    refuse("outlier_factor is {}, and must be over 1, or 0 for none", options.outlier_factor);
  for (const auto& [pattern, rule] : options.metric_rules)
    if (rule != "mean" && rule != "sum" && rule != "min" && rule != "max")
      refuse("the rule for the metric '{}' is '{}', and must be mean, sum, min or max", pattern,
             rule);
  if (const auto fault = tensor_fault(options.model, options.model); !fault.empty())
    refuse("in the initial model, {}", fault);
  if (!separate_controls(options.model).controls.empty())
    refuse("a tensor's name cannot begin with '{}'", control_prefix);
  if (options.privacy)
    check(*options.privacy);
  try {
    if (!options.listen.empty())
      os::split_address(options.listen);
  } catch (const std::invalid_argument& fault) {
    refuse("cannot listen: {}", fault.what());
  }
}

void check_combination(const link_options& options) {
  const auto& method = *options.strategy;
  const bool is_secure = options.secure_aggregation;
  const bool is_buffered = options.buffer_size > 0;
  if ((is_secure || (options.privacy && !options.privacy->at_node)) && !method.uses_only_the_mean())
    refuse(
        "the strategy {} needs each node's update, and {} gives only their mean; choose one such "
        "as FedAvg, or have your own declare uses_only_the_mean",
        method.name(), is_secure ? "secure aggregation" : "noise at the link");
  if (method.name() == "Scaffold" && (options.privacy || is_buffered))
    refuse("Scaffold excludes differential privacy and buffered rounds");
  if (is_secure && (is_buffered || options.compression != compression::none))
    refuse("secure aggregation excludes buffered rounds and compression");
  if (is_secure && options.quorum < secure_nodes_min)
    refuse("secure aggregation needs a quorum of {} or more, not {}", secure_nodes_min,
           options.quorum);
  if (is_buffered && options.buffer_size < method.updates_min())
    refuse("{} needs {} updates in a round, and buffer_size is {}", method.description(),
           method.updates_min(), options.buffer_size);
  if (is_buffered && (options.fraction_train < 1 || options.quorum != options.buffer_size))
    refuse("buffered rounds ask all nodes, and their quorum is the buffer's size; leave out "
           "fraction_train and quorum");
}

} // namespace

link_options checked(link_options options) {
  check_values(options);
  if (!options.strategy)
    options.strategy = make_strategy("FedAvg");
  if (options.quorum == 0)
    options.quorum = options.buffer_size > 0
                         ? options.buffer_size
                         : static_cast<std::uint32_t>(
                               std::max(share_of(options.min_nodes, options.fraction_train),
                                        options.secure_aggregation ? secure_nodes_min : 1));
  const auto asked = options.quorum;
  options.quorum = std::max(asked, options.strategy->updates_min());
  check_combination(options);
  if (options.quorum > asked)
    log::warn("link",
              "the quorum is {0} and not {1}, since {2} needs that many updates: invite {0} nodes "
              "or more",
              options.quorum, asked, options.strategy->description());
  options.directory = std::filesystem::absolute(options.directory);
  return options;
}

settings summary_of(const link_options& options) {
  constexpr std::array compressions{"none", "float16", "int8"};
  settings all{{"strategy", options.strategy->description()},
               {"config", to_json(options.config)},
               {"rounds", std::int64_t{options.rounds}},
               {"min_nodes", std::int64_t{options.min_nodes}},
               {"quorum", std::int64_t{options.quorum}},
               {"fraction_train", options.fraction_train},
               {"fraction_evaluate", options.fraction_evaluate},
               {"deadline", options.deadline.count()},
               {"compression", compressions.at(static_cast<std::size_t>(options.compression))},
               {"privacy", describe(options.privacy)},
               {"secure_aggregation", options.secure_aggregation},
               {"buffer_size", std::int64_t{options.buffer_size}},
               {"outlier_factor", options.outlier_factor}};
  if (options.privacy && options.privacy->max_epsilon)
    all["max_epsilon"] = *options.privacy->max_epsilon;
  return all;
}

} // namespace roost::fl
