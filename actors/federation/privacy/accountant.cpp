#include "actors/federation/privacy/accountant.hpp"

#include "actors/federation/errors.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numbers>

namespace roost::fl {

namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
/// An order whose series needs more is not used.
constexpr int series_terms_max = 1000;

/// Those of Google's dp-accounting, so that the two give the same epsilon.
const std::vector<double>& orders() {
  static const auto all = [] {
    std::vector<double> made{128, 256, 512, 1024};
    for (int tenths = 11; tenths <= 630; tenths += tenths < 110 ? 1 : 10)
      made.push_back(tenths / 10.0);
    return made;
  }();
  return all;
}

/// log(exp(a) + exp(b))
double log_add(double a, double b) {
  return std::max(a, b) + std::log1p(std::exp(-std::abs(a - b)));
}

/// The logarithm of the chance that a standard normal variable exceeds `x`.
double log_tail(double x) {
  if (x < 35)
    return std::log(std::erfc(x / std::numbers::sqrt2) / 2);
  return std::log1p((3 / (x * x) - 1) / (x * x)) - x * x / 2 -
         std::log(x * std::sqrt(2 * std::numbers::pi));
}

/// Bounds the logarithm of the mean of (1 - q + q exp((2x - 1) / (2 sigma^2)))^order, for x from
/// N(0, sigma^2), by expanding the power binomially.
double log_moment(double order, double sigma, double q) {
  const auto term = [&](double k) {
    return k * std::log(q) + (order - k) * std::log1p(-q) + (k * k - k) / (2 * sigma * sigma);
  };
  const bool is_whole = order == std::floor(order);
  // For any other order, the expansion is an endless series on each side of the x at which the two
  // summands are equal. Adding its terms' magnitudes errs on the safe side.
  const auto middle = 0.5 + sigma * sigma * std::log(1 / q - 1);
  double sum = -infinity;
  double log_binomial = 0;
  std::array previous{-infinity, -infinity};
  for (int count = 0; is_whole ? count <= order : count < series_terms_max; ++count) {
    const double k = count;
    if (is_whole) {
      sum = log_add(sum, log_binomial + term(k));
    } else {
      const std::array sides{log_binomial + term(k) + log_tail((k - middle) / sigma),
                             log_binomial + term(order - k) +
                                 log_tail((middle - order + k) / sigma)};
      sum = log_add(sum, log_add(sides[0], sides[1]));
      if (sides[0] < std::min(previous[0], sum - 30) && sides[1] < std::min(previous[1], sum - 30))
        return sum;
      previous = sides;
    }
    log_binomial += std::log(std::abs(order - k) / (k + 1));
  }
  return is_whole ? sum : infinity;
}

void check_noise(double noise_multiplier, double delta) {
  if (!(noise_multiplier >= 0.01 && noise_multiplier <= 1e4))
    refuse("noise_multiplier is {}, and must be between 0.01 and 10000", noise_multiplier);
  if (!(delta > 0 && delta < 1))
    refuse("delta is {}, and must be over 0 and under 1; 1e-5 is usual", delta);
}

} // namespace

renyi_curve gaussian_curve(double noise_multiplier, double sampling_rate) {
  renyi_curve curve;
  for (const auto order : orders())
    curve.push_back(sampling_rate >= 1
                        ? order / (2 * noise_multiplier * noise_multiplier)
                        : std::max(0.0, log_moment(order, noise_multiplier, sampling_rate)) /
                              (order - 1));
  return curve;
}

void add_curve(renyi_curve& total, const renyi_curve& each, double times) {
  total.resize(each.size());
  for (std::size_t i = 0; i < each.size(); ++i)
    total[i] += times * each[i];
}

double epsilon_of(const renyi_curve& total, double delta) {
  double least = total.empty() ? 0 : infinity;
  for (std::size_t i = 0; i < total.size(); ++i) {
    const auto order = orders()[i];
    // So small a divergence keeps the total variation under delta.
    if (delta * delta + std::expm1(-total[i]) > 0)
      return 0;
    least =
        std::min(least, total[i] + std::log1p(-1 / order) - std::log(delta * order) / (order - 1));
  }
  return std::max(0.0, least);
}

double epsilon_after(std::uint64_t rounds, double noise_multiplier, double delta,
                     double sampling_rate) {
  check_noise(noise_multiplier, delta);
  if (!(sampling_rate > 0 && sampling_rate <= 1))
    refuse("the sampling rate is {}, and must be over 0 and at most 1", sampling_rate);
  renyi_curve total;
  add_curve(total, gaussian_curve(noise_multiplier, sampling_rate), static_cast<double>(rounds));
  return epsilon_of(total, delta);
}

void check(const differential_privacy& privacy) {
  if (!(privacy.clip >= 1e-12 && privacy.clip <= 1e12))
    refuse("clip is {}, and must be between 1e-12 and 1e12", privacy.clip);
  check_noise(privacy.noise_multiplier, privacy.delta);
  if (const auto share = privacy.target_quantile; share && !(*share > 0 && *share < 1))
    refuse("target_quantile is {}, and must be over 0 and under 1", *share);
  if (privacy.max_epsilon && !(*privacy.max_epsilon > 0))
    refuse("max_epsilon is {}, and must be over 0", *privacy.max_epsilon);
}

} // namespace roost::fl
