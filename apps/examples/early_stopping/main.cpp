// Tunes a softmax regression on Fashion-MNIST twice, over the same candidates: once training each
// to its end, and once letting ASHA stop those that fall behind. With a file's name as its
// argument, it draws ASHA's learning curves there.

#include "apps/examples/fashion_mnist/fashion_mnist.hpp"

#include <roost/study.hpp>

#include <Eigen/Core>

#include <fstream>
#include <iomanip>
#include <iostream>

namespace {

constexpr int epochs = 27;
constexpr Eigen::Index training_images = 4000;
constexpr Eigen::Index validation_images = 2000;
constexpr Eigen::Index pixels = fashion_mnist::pixels;

/// The images are mapped from the store, one to a column.
void train(const roost::trial& trial, std::span<const float> data,
           std::span<const std::uint8_t> labels) {
  const Eigen::Map<const Eigen::MatrixXf> images{data.data(), pixels, std::ssize(labels)};
  const auto batch = trial.params.integer("batch");
  const auto l2 = static_cast<float>(trial.params.real("l2"));
  Eigen::MatrixXf weights = Eigen::MatrixXf::Zero(fashion_mnist::classes, pixels);
  for (int epoch = 1; epoch <= epochs; ++epoch) {
    const auto rate = static_cast<float>(trial.params.real("rate") / std::sqrt(epoch));
    for (Eigen::Index first = 0; first < training_images; first += batch) {
      Eigen::MatrixXf misses = weights * images.middleCols(first, batch);
      for (Eigen::Index i = 0; i < batch; ++i) {
        auto chances = misses.col(i).array();
        chances = (chances - chances.maxCoeff()).max(-30.0F).exp();
        chances /= chances.sum();
        chances(labels[first + i]) -= 1;
      }
      misses *= rate / static_cast<float>(batch);
      weights *= 1 - rate * l2;
      weights.noalias() -= misses * images.middleCols(first, batch).transpose();
    }
    const Eigen::MatrixXf scores = weights * images.rightCols(validation_images);
    double right = 0;
    for (Eigen::Index i = 0, guess = 0; i < validation_images; ++i) {
      scores.col(i).maxCoeff(&guess);
      right += guess == labels[training_images + i] ? 1 : 0;
    }
    trial.report({{"epoch", epoch}, {"accuracy", right / validation_images}});
  }
}
ROOST_TASK(train);

void describe(const char* name, const roost::study_result& study) {
  std::size_t trained = 0;
  for (const auto& each : study.trials)
    trained += each.reports.size();
  if (study.best() == nullptr)
    throw std::runtime_error{to_summary(study)};
  std::cout << name << ": accuracy " << std::fixed << std::setprecision(4) << *study.best()->value
            << " after " << trained << " epochs, by trial " << study.best()->number << '\n'
            << std::flush;
}

void compare(const char* picture) {
  using roost::dimension;
  const auto data = fashion_mnist::load_training_set();
  const auto client = roost::client::local();
  constexpr auto count = training_images + validation_images;
  const auto images = client.put(std::span{data.images}.first(count * pixels));
  const auto labels = client.put(std::span{data.labels}.first(count));

  roost::study_options options{.space = {{"rate", dimension::real(1e-3, 1, roost::scale::log)},
                                         {"l2", dimension::real(1e-6, 1e-1, roost::scale::log)},
                                         {"batch", dimension::choice({25, 50, 100, 200})}},
                               .metric = "accuracy",
                               .direction = roost::direction::max,
                               .time_attribute = "epoch",
                               .trials = 30,
                               .seed = 1};
  describe("FIFO", roost::tune(client, options, train, images, labels));

  options.scheduler = {.kind = roost::scheduler_kind::asha, .max_time = epochs};
  options.concurrency = 1; // What ASHA prunes depends on the order of reports; this fixes it.
  const auto halved = roost::tune(client, options, train, images, labels);
  describe("ASHA", halved);
  std::cout << '\n' << to_summary(halved);
  if (picture != nullptr && !(std::ofstream{picture} << to_svg(halved)))
    throw std::runtime_error{std::string{"cannot write "} + picture};
}

} // namespace

int main(int argc, char** argv) {
  roost::init(argc, argv); // In a worker this serves tasks, and does not return.
  try {
    compare(argv[1]);
  } catch (const std::exception& error) {
    std::cerr << "early_stopping: " << error.what() << '\n';
    return 1;
  }
}
