#include "actors/federation/errors.hpp"
#include "actors/federation/numbers.hpp"
#include "actors/federation/strategies/averages.hpp"
#include "actors/federation/strategies/scaffold.hpp"

#include <roost/fl/strategy.hpp>

#include <algorithm>
#include <cmath>
#include <numeric>

#include <fnmatch.h>

namespace roost::fl {

namespace {

using parameter_map = std::map<std::string, double>;

struct recipe {
  std::string name;
  parameter_map parameters;
  std::vector<std::string> buffers;
};

class built_in : public strategy {
public:
  explicit built_in(recipe chosen) : recipe_{std::move(chosen)} {}

  [[nodiscard]] std::string name() const override { return recipe_.name; }
  [[nodiscard]] bool uses_only_the_mean() const override { return true; }

  [[nodiscard]] std::string description() const override {
    std::string listed;
    for (const auto& [name, value] : recipe_.parameters)
      listed += fmt::format(", {}={}", name, value);
    for (const auto& pattern : recipe_.buffers)
      listed += ", buffer=" + pattern;
    return listed.empty() ? name() : name() + '(' + listed.substr(2) + ')';
  }

  void configure(settings& config) const override {
    if (recipe_.parameters.contains("proximal_mu"))
      config["proximal-mu"] = parameter("proximal_mu");
    if (recipe_.parameters.contains("eta_l"))
      config.try_emplace("eta_l", parameter("eta_l"));
  }

  tensors combine(const tensors& model, std::vector<update>& updates) override {
    tensors next;
    for (const auto& [name, values] : model)
      next[name] = combine_one(name, values, updates);
    return next;
  }

protected:
  virtual array combine_one(const std::string& name, const array& values,
                            std::span<const update> updates) {
    return weighted_mean(updates, name, values);
  }

  [[nodiscard]] double parameter(const std::string& name) const {
    return recipe_.parameters.at(name);
  }

  [[nodiscard]] bool is_buffer(const std::string& name) const {
    return std::ranges::any_of(recipe_.buffers, [&](const std::string& pattern) {
      return pattern == name || ::fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
    });
  }

private:
  recipe recipe_;
};

/// Takes a step along the difference between the updates' mean and the model.
class optimiser : public built_in {
public:
  using built_in::built_in;

  tensors combine(const tensors& model, std::vector<update>& updates) override {
    for (const auto& [name, values] : state)
      if (!name.starts_with("step") && !fits(model, name.substr(name.find('/') + 1), values))
        refuse("{} has state for another model: '{}' does not fit this one", this->name(), name);
    if (!state.contains("step"))
      state["step"] = array{dtype::int64, {}};
    step_ = ++state["step"].edit<std::int64_t>()[0];
    return built_in::combine(model, updates);
  }

protected:
  /// Moves a block of the tensor, `x`, which begins at element `first`.
  virtual void advance(const std::string& name, const array& like, std::size_t first,
                       std::span<double> x, std::span<const double> mean) = 0;

  double* moment(const std::string& name, const array& like, std::size_t first) {
    if (!state.contains(name))
      state[name] = array{dtype::float64, like.shape()};
    return state[name].edit<double>().data() + first;
  }

  std::int64_t step_ = 0;

private:
  static bool fits(const tensors& model, const std::string& name, const array& values) {
    return model.contains(name) && model.at(name).shape() == values.shape();
  }

  array combine_one(const std::string& name, const array& values,
                    std::span<const update> updates) override {
    if (!is_real(values.type()) || is_buffer(name))
      return weighted_mean(updates, name, values);
    const auto shares = shares_of(updates);
    array next{values.type(), values.shape()};
    std::vector<double> x;
    std::vector<double> mean;
    for_each_block(values.size(), [&](std::size_t first, std::size_t count) {
      x.resize(count);
      mean.resize(count);
      read_block(values, first, x);
      mean_block(updates, shares, name, first, mean);
      advance(name, values, first, x, mean);
      write_block(next, first, x);
    });
    return next;
  }
};

class with_momentum final : public optimiser {
  using optimiser::optimiser;

  void advance(const std::string& name, const array& like, std::size_t first, std::span<double> x,
               std::span<const double> mean) override {
    const auto rate = parameter("server_learning_rate");
    const auto momentum = parameter("server_momentum");
    if (rate == 1 && momentum == 0) {
      std::ranges::copy(mean, x.begin());
      return;
    }
    auto* velocity = moment("momentum/" + name, like, first);
    for (std::size_t i = 0; i < x.size(); ++i) {
      velocity[i] = momentum * velocity[i] + (x[i] - mean[i]);
      x[i] -= rate * velocity[i];
    }
  }
};

enum class variance_rule : std::uint8_t { adam, yogi, adagrad };

template <variance_rule Rule>
class adaptive final : public optimiser {
  using optimiser::optimiser;

  void advance(const std::string& name, const array& like, std::size_t first, std::span<double> x,
               std::span<const double> mean) override {
    const double beta_1 = Rule == variance_rule::adagrad ? 0 : parameter("beta_1");
    const double beta_2 = Rule == variance_rule::adagrad ? 0 : parameter("beta_2");
    const auto tau = parameter("tau");
    auto rate = parameter("eta");
    // Flower corrects the bias as if the round were the next one.
    if (const auto t = static_cast<double>(step_ + 1); Rule == variance_rule::adam)
      rate *= std::sqrt(1 - std::pow(beta_2, t)) / (1 - std::pow(beta_1, t));
    auto* m = moment("m/" + name, like, first);
    auto* v = moment("v/" + name, like, first);
    for (std::size_t i = 0; i < x.size(); ++i) {
      const auto delta = mean[i] - x[i];
      const auto square = delta * delta;
      m[i] = beta_1 * m[i] + (1 - beta_1) * delta;
      if constexpr (Rule == variance_rule::adam)
        v[i] = beta_2 * v[i] + (1 - beta_2) * square;
      else if constexpr (Rule == variance_rule::yogi)
        v[i] -= v[i] == square ? 0 : std::copysign((1 - beta_2) * square, v[i] - square);
      else
        v[i] += square;
      x[i] += rate * m[i] / (std::sqrt(v[i]) + tau);
    }
  }
};

class trimming final : public built_in {
  using built_in::built_in;

  [[nodiscard]] bool uses_only_the_mean() const override { return false; }

  array combine_one(const std::string& name, const array& values,
                    std::span<const update> updates) override {
    const auto n = updates.size();
    const auto cut = this->name() == "FedMedian"
                         ? (n - 1) / 2
                         : static_cast<std::size_t>(parameter("beta") * static_cast<double>(n));
    return trimmed_mean(updates, name, values, cut);
  }
};

/// Keeps the updates that are closest to their nearest neighbours, the best first.
class krum final : public built_in {
  using built_in::built_in;

  [[nodiscard]] bool uses_only_the_mean() const override { return false; }

  /// With fewer, the malicious nodes could be each other's only neighbours, and win.
  [[nodiscard]] std::uint32_t updates_min() const override {
    const auto malicious = static_cast<std::uint32_t>(parameter("num_malicious_nodes"));
    return malicious > 0 ? 2 * malicious + 2 : 1;
  }

  tensors combine(const tensors& model, std::vector<update>& updates) override {
    const auto n = std::ssize(updates);
    const auto malicious = static_cast<std::ptrdiff_t>(parameter("num_malicious_nodes"));
    if (updates.size() < updates_min())
      refuse("{} needs {} updates to withstand {} malicious nodes, and has {}", name(),
             updates_min(), malicious, n);
    const auto neighbours = std::min(std::max<std::ptrdiff_t>(1, n - malicious - 2), n - 1);
    auto distances = squared_distances(updates, model);
    std::vector<std::pair<double, std::size_t>> scores;
    for (std::ptrdiff_t i = 0; i < n; ++i) {
      const auto row = distances.begin() + i * n;
      std::sort(row, row + n); // The first is then its distance from itself.
      scores.emplace_back(std::accumulate(row, row + neighbours + 1, 0.0), i);
    }
    std::sort(scores.begin(), scores.end());
    const auto wanted = name() == "Krum" ? 1 : parameter("num_nodes_to_select");
    scores.resize(std::min(scores.size(), static_cast<std::size_t>(wanted)));
    std::vector<update> selected;
    selected.reserve(scores.size());
    for (const auto& [score, index] : scores)
      selected.push_back(std::move(updates[index]));
    updates = std::move(selected);
    if (name() != "Krum")
      return built_in::combine(model, updates);
    // Its weight plays no part, and may be zero.
    std::vector<update> best{{updates.at(0).model, 1}};
    return built_in::combine(model, best);
  }
};

template <class Strategy>
std::shared_ptr<strategy> make(recipe chosen) {
  return std::make_shared<Strategy>(std::move(chosen));
}

struct kind {
  parameter_map defaults;
  std::shared_ptr<strategy> (*make)(recipe);
};

const std::map<std::string, kind>& kinds() {
  using enum variance_rule;
  static const std::map<std::string, kind> all{
      {"FedAvg", {{}, make<built_in>}},
      {"FedProx", {{{"proximal_mu", 0}}, make<built_in>}},
      {"FedAvgM", {{{"server_learning_rate", 1}, {"server_momentum", 0}}, make<with_momentum>}},
      {"FedAdam",
       {{{"eta", 0.1}, {"eta_l", 0.1}, {"beta_1", 0.9}, {"beta_2", 0.99}, {"tau", 1e-3}},
        make<adaptive<adam>>}},
      {"FedYogi",
       {{{"eta", 0.01}, {"eta_l", 0.0316}, {"beta_1", 0.9}, {"beta_2", 0.99}, {"tau", 1e-3}},
        make<adaptive<yogi>>}},
      {"FedAdagrad", {{{"eta", 0.1}, {"eta_l", 0.1}, {"tau", 1e-3}}, make<adaptive<adagrad>>}},
      {"Scaffold",
       {{}, [](recipe) { return make_scaffold(); }}}, // NOLINT(performance-unnecessary-value-param)
      {"FedMedian", {{}, make<trimming>}},
      {"FedTrimmedAvg", {{{"beta", 0.2}}, make<trimming>}},
      {"Krum", {{{"num_malicious_nodes", 0}}, make<krum>}},
      {"MultiKrum", {{{"num_malicious_nodes", 0}, {"num_nodes_to_select", 1}}, make<krum>}}};
  return all;
}

/// What the value has to be, if it is not.
const char* unmet(const std::string& name, double value) {
  const bool whole = value == std::floor(value) && value < 1e9;
  if (name == "beta")
    return value >= 0 && value < 0.5 ? nullptr : "at least 0 and under 0.5";
  if (name == "beta_1" || name == "beta_2" || name == "server_momentum")
    return value >= 0 && value < 1 ? nullptr : "at least 0 and under 1";
  if (name == "num_malicious_nodes")
    return whole && value >= 0 ? nullptr : "a whole number, 0 or more";
  if (name == "num_nodes_to_select")
    return whole && value >= 1 ? nullptr : "a whole number, 1 or more";
  if (name == "proximal_mu")
    return std::isfinite(value) && value >= 0 ? nullptr : "0 or more";
  return std::isfinite(value) && value > 0 ? nullptr : "more than 0";
}

template <class Map>
std::string names_in(const Map& entries) {
  std::string names;
  for (const auto& entry : entries)
    names += (names.empty() ? "" : ", ") + entry.first;
  return names.empty() ? "none" : names;
}

} // namespace

std::shared_ptr<strategy> make_strategy(const std::string& name, const parameter_map& parameters,
                                        std::vector<std::string> buffers) {
  const auto found = kinds().find(name);
  if (found == kinds().end())
    refuse("there is no strategy '{}'; there are {}", name, names_in(kinds()));
  auto chosen = found->second.defaults;
  for (const auto& [parameter, value] : parameters) {
    if (!chosen.contains(parameter))
      refuse("{} has no parameter '{}'; it has {}", name, parameter, names_in(chosen));
    if (const auto* rule = unmet(parameter, value))
      refuse("{} of {} is {}, and must be {}", parameter, name, value, rule);
    chosen[parameter] = value;
  }
  return found->second.make({name, std::move(chosen), std::move(buffers)});
}

} // namespace roost::fl
