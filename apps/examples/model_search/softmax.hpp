#pragma once

#include <cstdint>
#include <span>

// The learner: softmax regression by mini-batch gradient descent. It knows nothing of Roost.

struct candidate {
  double rate = 0.1; ///< The first step's size; it falls to zero over the training.
  double l2 = 0;     ///< The penalty on large weights.
  int degree = 1;    ///< 1 learns from the pixels, 2 also from the product of every pair of them.
};

/// The mean accuracy on each of `folds` parts of the data, after training on the other parts.
double cross_validate(candidate settings, int folds, std::span<const float> images,
                      std::span<const std::uint8_t> labels);

/// The accuracy on the test images, after training on all the others.
double train_and_test(candidate settings, std::span<const float> images,
                      std::span<const std::uint8_t> labels, std::span<const float> test_images,
                      std::span<const std::uint8_t> test_labels);
