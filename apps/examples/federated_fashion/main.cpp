// Four nodes, each with its own quarter of Fashion-MNIST, train one classifier: first with whole
// updates, and then with int8 differences.

#include "apps/examples/fashion_mnist/fashion_mnist.hpp"

#include <roost/fl.hpp>

#include <Eigen/Core>

#include <cstdio>

namespace {

namespace fl = roost::fl;
using namespace roost::literals;
using fashion_mnist::classes;
using fashion_mnist::pixels;

constexpr std::size_t training_images = 60'000;
using image = Eigen::Map<const Eigen::Vector<float, pixels>>;
using weight_matrix = Eigen::Matrix<float, classes, pixels, Eigen::RowMajor>;
using scores = Eigen::Vector<float, classes>;

/// One pass of softmax regression over the node's examples. It runs in the node's worker.
fl::update train(fl::tensors model, fl::context& node) {
  static const auto data = fashion_mnist::load_training_set(); // Once for each worker.
  Eigen::Map<weight_matrix> weights{model["weights"].edit<float>().data()};
  Eigen::Map<scores> bias{model["bias"].edit<float>().data()};
  const auto rate = static_cast<float>(node.number("rate"));
  double loss = 0;
  for (const auto index : node.examples) {
    const image x{&data.images.at(index * pixels)};
    scores slope = weights * x + bias;
    slope = (slope.array() - slope.maxCoeff()).exp();
    slope /= slope.sum();
    loss -= std::log(std::max(slope[data.labels[index]], 1e-30F));
    slope[data.labels[index]] -= 1;
    slope *= rate;
    weights.noalias() -= slope * x.transpose();
    bias -= slope;
  }
  const auto count = std::ssize(node.examples);
  return {std::move(model), count, {{"loss", loss / static_cast<double>(count)}}};
}

const fl::app classifier{"classifier", {.train = train}};

double accuracy(const fl::tensors& model, const fashion_mnist::dataset& data) {
  const Eigen::Map<const weight_matrix> weights{model.at("weights").values<float>().data()};
  const Eigen::Map<const scores> bias{model.at("bias").values<float>().data()};
  double right = 0;
  for (std::size_t i = 0; i < data.labels.size(); ++i) {
    Eigen::Index guess = 0;
    (weights * image{&data.images[i * pixels]} + bias).maxCoeff(&guess);
    right += guess == data.labels[i] ? 1 : 0;
  }
  return right / static_cast<double>(data.labels.size());
}

void federate(const char* compression, const fashion_mnist::dataset& test_set) {
  const auto result = fl::simulate(
      classifier,
      {.model = {{"weights", fl::array{roost::dtype::float32, {classes, pixels}}},
                 {"bias", fl::array{roost::dtype::float32, {classes}}}},
       .rounds = 8,
       .fraction_evaluate = 0,
       .quorum = 4,
       .compression = fl::parse_compression(compression),
       .configure = [](std::uint32_t round) { return fl::settings{{"rate", 0.02 / round}}; },
       .evaluate =
           [&](std::uint32_t, const fl::tensors& model) {
             return fl::metric_map{{"accuracy", accuracy(model, test_set)}};
           },
       .on_round =
           [](const fl::round_result& done) {
             std::printf("  round %u: %.4f\n", done.round, done.central.at("accuracy"));
           }},
      {.parts = fl::iid_partition(training_images, 4), .limits = {.memory = 512_MiB}});

  std::size_t uploaded = 0;
  for (const auto& round : result.history)
    for (const auto& node : round.training.nodes)
      uploaded += node.update_bytes;
  std::printf("Compression %s: test accuracy %.4f, %zu bytes uploaded\n", compression,
              result.history.back().central.at("accuracy"), uploaded);
}

} // namespace

int main(int argc, char** argv) try {
  roost::init(argc, argv);
  const auto test_set = fashion_mnist::load_test_set();
  federate("none", test_set);
  federate("int8", test_set);
} catch (const std::exception& failure) {
  std::fprintf(stderr, "%s\n", failure.what());
  return 1;
}
