#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

/// Zalando's Fashion-MNIST: grey 28 x 28 pictures of ten kinds of clothing.
namespace fashion_mnist {

inline constexpr std::size_t side = 28;
inline constexpr std::size_t pixels = side * side;
inline constexpr std::size_t classes = 10;

struct dataset {
  std::vector<float> images{}; ///< One after another, each of `pixels` values from 0 to 1.
  std::vector<std::uint8_t> labels{};
};

/// The 60,000 training and the 10,000 test images, from the folder that `FASHION_MNIST_DIR` names,
/// or else from Debian's package. They throw std::runtime_error if a file is missing or damaged.
dataset load_training_set();
dataset load_test_set();

} // namespace fashion_mnist
