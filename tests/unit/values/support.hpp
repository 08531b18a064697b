#pragma once

#include <roost/arguments.hpp>

#include <gtest/gtest.h>

#include <map>
#include <string>

namespace roost::value_testing {

/// Plays a future's part.
template <class T>
struct handle {
  object_id id;
};

inline std::span<const std::byte> bytes_of(std::string_view text) {
  return std::as_bytes(std::span{text});
}

/// Keeps the objects that handles stand for.
class fake_store : public decode_context {
public:
  template <class T>
  handle<T> put(const T& value) {
    return {put_encoded(encode(value))};
  }
  object_id put_encoded(std::string bytes) {
    const object_id id{1, objects_.size() + 1};
    objects_[id] = std::move(bytes);
    return id;
  }
  std::span<const std::byte> input(object_id id) override {
    ++asked;
    return bytes_of(objects_.at(id));
  }

  int asked = 0;

private:
  std::map<object_id, std::string> objects_;
};

/// The error of this kind that the action throws.
template <class E = serialization_failed>
E thrown_by(auto&& action) {
  try {
    action();
    ADD_FAILURE() << "nothing was thrown";
  } catch (const error& failure) {
    if (const auto* details = failure.get_if<E>())
      return *details;
    ADD_FAILURE() << failure;
  }
  return {};
}

inline bool lies_in(const void* address, std::span<const std::byte> bytes) {
  return std::less_equal<const void*>{}(bytes.data(), address) &&
         std::less<const void*>{}(address, bytes.data() + bytes.size());
}

} // namespace roost::value_testing

template <class T>
struct roost::stands_for<roost::value_testing::handle<T>> {
  using type = T;
  static object_id id(const value_testing::handle<T>& each) { return each.id; }
};

template <class T>
struct roost::codec<roost::value_testing::handle<T>> {
  static void write(value_writer to, const value_testing::handle<T>& each) {
    to.reference(each.id);
  }
  static value_testing::handle<T> read(value_reader from) { return {from.reference()}; }
};
