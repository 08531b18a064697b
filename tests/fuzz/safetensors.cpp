// Files of tensors. Every tensor of one that opens lies inside it and fills its shape.

#include "actors/federation/storage/safetensors.hpp"
#include "tests/fuzz/harness.hpp"

#include <algorithm>

namespace roost::fuzz {
namespace {

constexpr std::string_view elements = "0123456789abcdef";

std::string file_with(std::string_view header) {
  const std::uint64_t length = header.size();
  return std::string{reinterpret_cast<const char*>(&length), sizeof length}.append(header).append(
      elements);
}

void open(std::string_view bytes) {
  fl::tensor_file found;
  try {
    found = fl::read_tensors(as_file(bytes));
  } catch (const error& failure) {
    return require(failure.is<invalid_request>() || failure.is<version_mismatch>());
  }
  for (const auto& [name, values] : found.contents) {
    auto size = static_cast<long double>(element_bytes(values.type()));
    for (const auto length : values.shape())
      size *= static_cast<long double>(length);
    const std::string_view data{reinterpret_cast<const char*>(values.bytes().data()),
                                values.bytes().size()};
    require(size == static_cast<long double>(data.size()) &&
            bytes.find(data) != std::string_view::npos);
  }
}

} // namespace

std::vector<std::string> seeds() {
  const std::string header = R"({"__metadata__":{"roost_format":"1"},)"
                             R"("w":{"dtype":"F32","shape":[1,2],"data_offsets":[0,8]},)"
                             R"("b":{"dtype":"I64","shape":[],"data_offsets":[8,16]}})";
  return {header, file_with(header)};
}

void examine(std::string_view input) {
  open(input);
  // As a header alone, it can grow and shrink without breaking its length.
  open(file_with(input));
}

} // namespace roost::fuzz
