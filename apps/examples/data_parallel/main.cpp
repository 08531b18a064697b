// Softmax regression on Fashion-MNIST, trained by a gang. Each member computes the gradient on its
// own partition, allreduce adds them up, and so all members keep the same weights.

#include "apps/examples/fashion_mnist/fashion_mnist.hpp"

#include <roost/roost.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <iostream>
#include <numeric>

using fashion_mnist::classes;
using fashion_mnist::pixels;

namespace {

constexpr std::size_t members = 4;
constexpr std::size_t batch_size = 25;  // On each member.
constexpr std::size_t row = pixels + 1; // A class's weights, and its bias.

using examples = std::pair<std::span<const float>, std::span<const std::uint8_t>>;

std::array<float, classes> chances(std::span<const float> weights, std::span<const float> image) {
  std::array<float, classes> out{};
  for (std::size_t c = 0; c < classes; ++c)
    out[c] = std::transform_reduce(image.begin(), image.end(), &weights[c * row],
                                   weights[c * row + pixels]);
  const float top = std::ranges::max(out);
  float sum = 0;
  for (auto& each : out)
    sum += each = std::exp(each - top);
  for (auto& each : out)
    each /= sum;
  return out;
}

void add_gradient(std::span<float> gradient, std::span<const float> weights,
                  std::span<const float> image, std::size_t label) {
  const auto guess = chances(weights, image);
  for (std::size_t c = 0; c < classes; ++c) {
    const float miss = guess[c] - (c == label ? 1.F : 0.F);
    for (std::size_t p = 0; p < pixels; ++p)
      gradient[c * row + p] += miss * image[p];
    gradient[c * row + pixels] += miss;
  }
}

std::vector<float> train(roost::gang_member& member, int epochs) {
  const auto [images, labels] = member.partitions<examples>().at(0); // Mapped, not copied.
  std::vector<float> weights(classes * row);
  for (int epoch = 1; epoch <= epochs; ++epoch)
    for (std::size_t first = 0; first < labels.size(); first += batch_size) {
      std::vector<float> gradient(weights.size());
      for (auto i = first; i < first + batch_size; ++i)
        add_gradient(gradient, weights, images.subspan(i * pixels, pixels), labels[i]);
      member.allreduce(gradient);
      const float rate = 0.1F / static_cast<float>(epoch * member.size()) / batch_size;
      for (std::size_t i = 0; i < weights.size(); ++i)
        weights[i] -= rate * gradient[i];
    }
  return weights;
}
ROOST_TASK(train);

double accuracy(std::span<const float> weights, const fashion_mnist::dataset& test) {
  double right = 0;
  for (std::size_t i = 0; i < test.labels.size(); ++i) {
    const auto guess = chances(weights, std::span{test.images}.subspan(i * pixels, pixels));
    right += std::ranges::max_element(guess) - guess.begin() == test.labels[i] ? 1 : 0;
  }
  return right / static_cast<double>(test.labels.size());
}

void run() {
  const auto client = roost::client::local({.workers = members});
  const auto data = fashion_mnist::load_training_set();
  const std::size_t share = data.labels.size() / members;
  roost::gang_shape shape{.size = members};
  for (std::size_t i = 0; i < members; ++i)
    shape.partitions.push_back(
        client.put(examples{std::span{data.images}.subspan(i * share * pixels, share * pixels),
                            std::span{data.labels}.subspan(i * share, share)}));

  const auto models = client.gang(shape, train, 3).get();
  std::cout << "Members with the same weights: " << std::ranges::count(models, models[0]) << '\n'
            << "Test accuracy: " << accuracy(models[0], fashion_mnist::load_test_set()) << '\n';
}

} // namespace

int main(int argc, char** argv) {
  roost::init(argc, argv); // In a worker this serves tasks, and does not return.
  try {
    run();
  } catch (const std::exception& error) {
    std::cerr << "data_parallel: " << error.what() << '\n';
    return 1;
  }
}
