#include "apps/examples/model_search/softmax.hpp"

#include "apps/examples/fashion_mnist/fashion_mnist.hpp"

#include <Eigen/Core>

#include <algorithm>
#include <deque>
#include <random>
#include <stdexcept>
#include <vector>

namespace {

constexpr int epochs = 6;
constexpr std::size_t block_size = 100;
constexpr Eigen::Index pixels = fashion_mnist::pixels;
constexpr Eigen::Index classes = fashion_mnist::classes;

using matrix = Eigen::MatrixXf;
using matrix_view = Eigen::Map<const matrix>;

/// Some images, one to a column, and their labels.
struct block {
  matrix_view features;
  std::span<const std::uint8_t> labels;
};
using selection = std::vector<const block*>;

/// The pixels and the product of every pair of them: 308,504 features, or 1.2 MB, an image.
matrix with_products(const matrix_view& images) {
  matrix out(pixels + pixels * (pixels + 1) / 2, images.cols());
  for (Eigen::Index i = 0; i < images.cols(); ++i) {
    const auto image = images.col(i);
    out.col(i).head(pixels) = image;
    for (Eigen::Index first = 0, at = pixels; first < pixels; at += pixels - first, ++first)
      out.col(i).segment(at, pixels - first) = image(first) * image.tail(pixels - first);
  }
  return out;
}

/// A data set in blocks. At degree 1 they are views of the images, and take no memory.
class feature_table {
public:
  feature_table(int degree, std::span<const float> images, std::span<const std::uint8_t> labels) {
    if (degree != 1 && degree != 2)
      throw std::invalid_argument{"a candidate's degree must be 1 or 2"};
    if (labels.empty() || images.size() != labels.size() * pixels)
      throw std::invalid_argument{"there must be images, and one label for each"};
    for (std::size_t first = 0; first < labels.size(); first += block_size) {
      const auto some = labels.subspan(first, std::min(block_size, labels.size() - first));
      const matrix_view plain{&images[first * pixels], pixels, std::ssize(some)};
      if (degree == 1) {
        blocks_.push_back({plain, some});
      } else {
        const matrix& wide = expanded_.emplace_back(with_products(plain));
        blocks_.push_back({{wide.data(), wide.rows(), wide.cols()}, some});
      }
    }
  }

  /// The blocks whose numbers `wanted` accepts.
  template <class Predicate>
  [[nodiscard]] selection select(Predicate wanted) const {
    selection out;
    for (int number = 0; number < std::ssize(blocks_); ++number)
      if (wanted(number))
        out.push_back(&blocks_[number]);
    return out;
  }

  [[nodiscard]] selection all() const {
    return select([](int) { return true; });
  }

private:
  std::deque<matrix> expanded_;
  std::vector<block> blocks_;
};

class model {
public:
  model(const candidate& settings, selection data)
      : weights_{matrix::Zero(data.at(0)->features.rows(), classes)} {
    std::mt19937 random{1};
    const double steps = epochs * static_cast<double>(data.size());
    int step = 0;
    for (int epoch = 0; epoch < epochs; ++epoch) {
      std::ranges::shuffle(data, random);
      for (const block* each : data)
        descend(*each, static_cast<float>(settings.rate * (1 - step++ / steps)),
                static_cast<float>(settings.l2));
    }
  }

  [[nodiscard]] double accuracy(const selection& data) const {
    double right = 0;
    double total = 0;
    for (const block* each : data) {
      const matrix scores = scores_of(*each);
      total += static_cast<double>(scores.rows());
      for (Eigen::Index i = 0; i < scores.rows(); ++i) {
        Eigen::Index guess = 0;
        scores.row(i).maxCoeff(&guess);
        right += guess == each->labels[i] ? 1 : 0;
      }
    }
    return right / total;
  }

private:
  /// A row for each image, a column for each class.
  [[nodiscard]] matrix scores_of(const block& data) const {
    matrix scores = data.features.transpose() * weights_;
    scores.rowwise() += bias_;
    return scores;
  }

  void descend(const block& data, float rate, float l2) {
    // The gradient of the cross-entropy by the scores: the probabilities, less 1 for the true
    // class.
    matrix gradient = scores_of(data);
    for (Eigen::Index i = 0; i < gradient.rows(); ++i) {
      auto row = gradient.row(i).array();
      // Without the floor, tiny probabilities turn into denormal numbers, which are very slow.
      row = (row - row.maxCoeff()).max(-30.0F).exp();
      row /= row.sum();
      row(data.labels[i]) -= 1;
    }
    gradient *= rate / static_cast<float>(gradient.rows());
    weights_ *= 1 - rate * l2;
    weights_.noalias() -= data.features * gradient;
    bias_ -= gradient.colwise().sum();
  }

  matrix weights_;
  Eigen::RowVectorXf bias_ = Eigen::RowVectorXf::Zero(classes);
};

} // namespace

double cross_validate(candidate settings, int folds, std::span<const float> images,
                      std::span<const std::uint8_t> labels) {
  if (folds < 2)
    throw std::invalid_argument{"cross-validation needs at least 2 folds"};
  const feature_table table{settings.degree, images, labels};
  double sum = 0;
  for (int fold = 0; fold < folds; ++fold) {
    const model trained{settings, table.select([&](int number) { return number % folds != fold; })};
    sum += trained.accuracy(table.select([&](int number) { return number % folds == fold; }));
  }
  return sum / folds;
}

double train_and_test(candidate settings, std::span<const float> images,
                      std::span<const std::uint8_t> labels, std::span<const float> test_images,
                      std::span<const std::uint8_t> test_labels) {
  const feature_table training{settings.degree, images, labels};
  const feature_table test{settings.degree, test_images, test_labels};
  return model{settings, training.all()}.accuracy(test.all());
}
