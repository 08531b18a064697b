// The accountant's epsilon, beside the exact privacy of Gaussian noise (Balle and Wang, 2018).

#include <roost/fl/privacy.hpp>

#include <gtest/gtest.h>

#include <cmath>
#include <numbers>

namespace roost::fl::testing {
namespace {

constexpr double claimed_delta = 1e-5;

/// The least delta that goes with `epsilon`, for one release without sampling.
double exact_delta(double epsilon, double noise_multiplier) {
  const auto normal_tail = [](double x) { return std::erfc(x / std::numbers::sqrt2) / 2; };
  const double middle = epsilon * noise_multiplier;
  const double half_gap = 1 / (2 * noise_multiplier);
  return normal_tail(middle - half_gap) - std::exp(epsilon) * normal_tail(middle + half_gap);
}

TEST(Accountant, NeverClaimsMorePrivacyThanThereIsNorMuchLess) {
  for (const double noise : {1.0, 2.5, 8.0})
    for (const std::uint64_t rounds : {1, 10, 100}) {
      const double epsilon = epsilon_after(rounds, noise, claimed_delta);
      const double as_one_release = noise / std::sqrt(static_cast<double>(rounds));
      EXPECT_LE(exact_delta(epsilon, as_one_release), claimed_delta) << noise << ' ' << rounds;
      EXPECT_GT(exact_delta(0.85 * epsilon, as_one_release), claimed_delta)
          << noise << ' ' << rounds;
    }
}

TEST(Accountant, SamplingEarnsNoMoreThanItMay) {
  for (const double rate : {0.01, 0.1, 0.5}) {
    const double epsilon = epsilon_after(1, 1, claimed_delta, rate);
    EXPECT_LT(epsilon, epsilon_after(1, 1, claimed_delta));
    EXPECT_LE(rate * exact_delta(std::log1p(std::expm1(epsilon) / rate), 1), claimed_delta) << rate;
  }
}

} // namespace
} // namespace roost::fl::testing
