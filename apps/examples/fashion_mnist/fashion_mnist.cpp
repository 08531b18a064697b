#include "apps/examples/fashion_mnist/fashion_mnist.hpp"

#include <zlib.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>

namespace fashion_mnist {
namespace {

[[noreturn]] void refuse(const std::string& path, const std::string& reason) {
  throw std::runtime_error{"cannot read " + path + ": " + reason +
                           ". Install Debian's package dataset-fashion-mnist, or set "
                           "FASHION_MNIST_DIR to a folder with the data set's four .gz files."};
}

std::string path_of(const std::string& name) {
  const char* folder = std::getenv("FASHION_MNIST_DIR");
  return (folder != nullptr ? folder : "/usr/share/datasets/fashion-mnist") + ("/" + name);
}

/// Reads a gzipped IDX file of bytes: a type code and the shape as big-endian words, then the data.
std::vector<std::uint8_t> read_idx(const std::string& path, const std::vector<std::size_t>& shape) {
  const std::unique_ptr<gzFile_s, decltype(&gzclose)> file{gzopen(path.c_str(), "rb"), &gzclose};
  if (!file)
    refuse(path, std::strerror(errno));

  const auto fill = [&](std::span<std::uint8_t> bytes) {
    if (gzfread(bytes.data(), 1, bytes.size(), file.get()) != bytes.size())
      refuse(path, "it is damaged or cut short");
  };
  const auto expect_word = [&](std::size_t expected) {
    std::array<std::uint8_t, 4> bytes{};
    fill(bytes);
    std::size_t word = 0;
    for (const auto byte : bytes)
      word = word << 8 | byte;
    if (word != expected)
      refuse(path, "its header has " + std::to_string(word) + " where Fashion-MNIST has " +
                       std::to_string(expected));
  };

  constexpr std::size_t unsigned_bytes = 0x0800;
  expect_word(unsigned_bytes | shape.size());
  std::size_t size = 1;
  for (const auto extent : shape) {
    expect_word(extent);
    size *= extent;
  }
  std::vector<std::uint8_t> data(size);
  fill(data);
  return data;
}

dataset load(const std::string& part, std::size_t count) {
  const auto grey = read_idx(path_of(part + "-images-idx3-ubyte.gz"), {count, side, side});
  const auto labels_path = path_of(part + "-labels-idx1-ubyte.gz");
  dataset out{.images = std::vector<float>(grey.size()), .labels = read_idx(labels_path, {count})};
  if (std::ranges::max(out.labels) >= classes)
    refuse(labels_path, "it has a label above 9");
  std::ranges::transform(grey, out.images.begin(), [](float level) { return level / 255; });
  return out;
}

} // namespace

dataset load_training_set() {
  return load("train", 60'000);
}

dataset load_test_set() {
  return load("t10k", 10'000);
}

} // namespace fashion_mnist
