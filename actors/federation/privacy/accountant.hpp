#pragma once

#include <roost/fl/privacy.hpp>

#include <vector>

// Rényi differential privacy of the Gaussian mechanism on a Poisson sample, after Mironov, Talwar
// and Zhang (2019). It is turned into epsilon as by Canonne, Kamath and Steinke (2020).

namespace roost::fl {

/// The Rényi divergence at each of a fixed list of orders. Those of several releases add up.
using renyi_curve = std::vector<double>;

renyi_curve gaussian_curve(double noise_multiplier, double sampling_rate);
void add_curve(renyi_curve& total, const renyi_curve& each, double times);
double epsilon_of(const renyi_curve& total, double delta);

/// Throws `invalid_request` for a value out of range.
void check(const differential_privacy& privacy);

} // namespace roost::fl
