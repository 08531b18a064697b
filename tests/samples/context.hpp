#pragma once

// What the manual's fragments leave to their reader.

#include <roost/roost.hpp>

#include <filesystem>
#include <iostream>

using namespace roost::literals;

extern roost::client client;
extern roost::future<double> future;
extern std::vector<float> data;
extern std::vector<float> images;

struct model {
  double rate;
  double one_epoch(std::span<const float> examples);
};

double fit(std::span<const float> examples);
void report(std::uint64_t budget_bytes, std::uint64_t peak_bytes);
std::vector<float> gradient_on_shard(std::span<const float> weights, int rank);
void descend(std::span<float> weights, std::span<const float> gradient);
void descend(std::span<float> weights, std::span<const std::uint64_t> examples, double rate);
