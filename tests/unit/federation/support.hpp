#pragma once

#include <roost/fl/run.hpp>

#include <gmock/gmock.h>

namespace roost::fl::testing {

template <class T>
array vector_of(std::vector<T> values) {
  const tensor_shape shape{values.size()};
  return tensor<T>{shape, std::move(values)};
}

template <class T>
std::vector<T> values_of(const tensors& model, const std::string& name = "w") {
  const auto values = model.at(name).values<T>();
  return {values.begin(), values.end()};
}

/// `kind: message` of what the action throws.
template <class Action>
std::string thrown(const Action& action) {
  try {
    action();
  } catch (const error& failure) {
    return std::string{failure.kind()} + ": " + failure.message();
  }
  return "nothing was thrown";
}

} // namespace roost::fl::testing
