#include <roost/roost.hpp>

#include <cstdio>
#include <cstdlib>
#include <span>
#include <vector>

using namespace roost::literals;

struct candidate {
  double rate;
  int degree;
};
ROOST_FIELDS(candidate, rate, degree);

double score(candidate c, std::span<const float> images);
long square(long n);
ROOST_TASK(score);
ROOST_TASK(square);

/// Holds a copy of the images, 4 MiB, for each of 2 to the power of 4 * degree features.
double score(candidate c, std::span<const float> images) {
  std::vector<std::vector<float>> features;
  double sum = 0;
  while (features.size() < 1U << (4 * c.degree)) {
    const auto& copy = features.emplace_back(images.begin(), images.end());
    sum += copy.back();
  }
  return c.rate * sum;
}

long square(long n) {
  return n * n;
}

std::vector<float> load_images() {
  return std::vector<float>(1_MiB, 0.5F);
}

int main(int argc, char** argv) {
  roost::init(argc, argv);
  int failures = 0;
  const auto expect = [&](bool holds, const char* claim) {
    std::printf("%s: %s\n", holds ? "ok" : "FAILED", claim);
    failures += holds ? 0 : 1;
  };

  auto client = roost::client::local({.workers = 2, .memory = 512_MiB});
  auto images = client.put(load_images());
  roost::future<double> f = client.submit(score, candidate{0.25, 2}, images);
  roost::result<double> r = f.result();
  const auto* e = r.error_if<roost::memory_budget_exceeded>();
  expect(e != nullptr && e->budget_bytes == 512_MiB && e->peak_bytes > e->budget_bytes,
         "1 GiB of features passes a budget of 512 MiB");

  auto big = client.options({.memory = 2_GiB}).submit(score, candidate{0.25, 2}, images);
  expect(big.get() == 32, "they fit a budget of 2 GiB");

  const std::vector<long> numbers{1, 2, 3};
  std::vector<long> squares = client.gather(client.map(square, numbers));
  expect(squares == std::vector<long>{1, 4, 9}, "a map's results come in order");
  return failures == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
