#pragma once

// Reads a message whose pointers are those that flat_writer would set, at a fraction of the
// library's cost. It follows none: it only compares each with the one that it expects, so it passes
// over the bytes once. It declines any other, such as that to another release's larger struct, and
// the library then reads the message. Only the generated conversions include this.
//
// They add a function for each struct:
//   scan(reader, place, x)       gets its fields; false to decline

#include "messages/wire/codec.hpp"
#include "messages/wire/flat_layout.hpp"

#include <cstring>
#include <type_traits>
#include <utility>

namespace roost::wire {

template <class Number>
Number number_at(const char* place) {
  Number value;
  std::memcpy(&value, place, sizeof value);
  return value;
}

inline bool bit_at(const char* place, unsigned bit) {
  return (number_at<std::uint8_t>(place) >> bit & 1) != 0;
}

inline bool is_null(const char* pointer) {
  return number_at<std::uint64_t>(pointer) == 0;
}

class flat_reader;
inline bool scan(flat_reader& /*from*/, const char* place, object_id& id) {
  id = {number_at<std::uint64_t>(place), number_at<std::uint64_t>(place + word_bytes)};
  return true;
}
bool scan(flat_reader& from, const char* place, error& x);

/// Each `get` takes its value from the next unread words, if `pointer` leads there.
class flat_reader {
public:
  template <class T>
  static bool read_all(as_struct form, std::string_view bytes, T& root) {
    const auto words = bytes.size() / word_bytes;
    if (bytes.size() % word_bytes != 0 || words < 2 || words > count_limit)
      return false;
    const char* const pointer = &bytes[word_bytes];
    const char* const segment_table = pointer - word_bytes;
    if (number_at<std::uint64_t>(segment_table) != std::uint64_t{words - 1} << 32)
      return false;
    return flat_reader{pointer + word_bytes, words - 2}.get(pointer, form, root);
  }

  bool get(const char* pointer, as_text /*form*/, std::string& x) {
    const auto length = length_of(pointer);
    const char* const place = take_list(pointer, list_of::bytes, words_for(length));
    if (place == nullptr || length == 0 || place[length - 1] != '\0')
      return false;
    x.assign(place, length - 1);
    return true;
  }

  bool get(const char* pointer, as_data /*form*/, std::string& x) {
    const char* const place = take_list(pointer, list_of::bytes, words_for(length_of(pointer)));
    if (place != nullptr)
      x.assign(place, length_of(pointer));
    return place != nullptr;
  }

  template <class T>
  bool get(const char* pointer, as_struct form, T& x) {
    const char* const place = take(pointer, struct_pointer(pointer, next_, form), form.words());
    return place != nullptr && scan(*this, place, x);
  }

  template <class T>
  bool get(const char* pointer, as_list<as_number> /*form*/, std::vector<T>& xs) {
    const auto count = length_of(pointer);
    const char* place = take_list(pointer, list_of_numbers<T>, words_for(count * sizeof(T)));
    if (place == nullptr)
      return false;
    xs.resize(count);
    for (auto& each : xs)
      each = number_at<T>(std::exchange(place, place + sizeof each));
    return true;
  }

  template <class T>
  bool get(const char* pointer, as_list<as_struct> form, std::vector<T>& xs) {
    const auto each_words = form.element.words();
    const char* place = take_list(pointer, list_of::structs, 1 + length_of(pointer));
    if (place == nullptr || each_words == 0)
      return false;
    const auto count = length_of(pointer) / each_words;
    if (number_at<std::uint64_t>(place) != list_tag(form.element, count))
      return false;
    place += word_bytes;
    xs.resize(count);
    for (auto& each : xs)
      if (!scan(*this, std::exchange(place, place + each_words * word_bytes), each))
        return false;
    return true;
  }

  template <class Element, class T>
  bool get(const char* pointer, as_list<Element> form, std::vector<T>& xs) {
    const char* place = take_list(pointer, list_of::pointers, length_of(pointer));
    if (place == nullptr)
      return false;
    xs.resize(length_of(pointer));
    for (auto& each : xs)
      if (!get(std::exchange(place, place + word_bytes), form.element, each))
        return false;
    return true;
  }

private:
  flat_reader(const char* next, std::size_t words_left) : next_{next}, words_left_{words_left} {}

  static std::size_t length_of(const char* pointer) {
    return number_at<std::uint64_t>(pointer) >> 35;
  }

  /// Null if the pointer is another, or the message ends too soon.
  const char* take(const char* pointer, std::uint64_t expected, std::size_t words) {
    if (number_at<std::uint64_t>(pointer) != expected || words > words_left_)
      return nullptr;
    words_left_ -= words;
    return std::exchange(next_, next_ + words * word_bytes);
  }

  const char* take_list(const char* pointer, list_of kind, std::size_t words) {
    return take(pointer, list_pointer(pointer, next_, kind, length_of(pointer)), words);
  }

  const char* next_;
  std::size_t words_left_;
};

} // namespace roost::wire
