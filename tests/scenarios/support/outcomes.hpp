#pragma once

#include "tests/scenarios/support/eventually.hpp"

#include <roost/future.hpp>

#include <stdexcept>
#include <string>

// These throw on an unexpected outcome, which ends the test with that outcome's message.

namespace roost::scenario {

template <class T>
T value_of(const future<T>& task) {
  return task.get(patience);
}

/// The fields of an error that has to be of kind `E`.
template <error_kind E>
E as(const error& failure) {
  if (const auto* fields = failure.get_if<E>())
    return *fields;
  throw std::runtime_error{
      "expected " + std::string{E::kind} + ", and got " +
      (failure ? std::string{failure.kind()} + ": " + failure.message() : "no error")};
}

template <error_kind E>
E error_of(const any_future& task) {
  return as<E>(task.error(patience));
}

template <error_kind E, class Action>
E thrown_by(Action act) {
  try {
    static_cast<void>(act());
  } catch (const error& failure) {
    return as<E>(failure);
  }
  return as<E>({});
}

} // namespace roost::scenario
