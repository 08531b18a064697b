#pragma once

// How flat_writer lays a Cap'n Proto message out: in a single segment, in which each pointer leads
// to the next free word.

#include <bit>
#include <cstddef>
#include <cstdint>

namespace roost::wire {

static_assert(std::endian::native == std::endian::little);

inline constexpr std::size_t word_bytes = 8;
/// A pointer has 29 bits for a list's length.
inline constexpr std::size_t count_limit = std::size_t{1} << 29;

// What a pointer may lead to.
struct as_text {};
struct as_data {};
struct as_number {};
struct as_struct {
  std::uint32_t data_words;
  std::uint32_t pointers;
  [[nodiscard]] std::size_t words() const { return data_words + pointers; }
  [[nodiscard]] std::uint64_t sizes() const { return data_words | pointers << 16; }
};
template <class Element>
struct as_list {
  Element element;
};

enum class list_of : std::uint8_t { bytes = 2, four_bytes = 4, eight_bytes, pointers, structs };

template <class Number>
  requires(sizeof(Number) == 4 || sizeof(Number) == 8)
inline constexpr auto list_of_numbers =
    sizeof(Number) == 4 ? list_of::four_bytes : list_of::eight_bytes;

constexpr std::size_t words_for(std::size_t bytes) {
  return (bytes + word_bytes - 1) / word_bytes;
}

inline std::uint32_t offset_bits(const char* pointer, const char* target) {
  return static_cast<std::uint32_t>((target - pointer) / std::ptrdiff_t{word_bytes} - 1) << 2;
}

/// An empty struct points at its own pointer, which would otherwise be null.
inline std::uint64_t struct_pointer(const char* pointer, const char* target, as_struct form) {
  return form.sizes() << 32 | offset_bits(pointer, form.words() > 0 ? target : pointer);
}

/// The length of a list of structs is that of all their words, and a tag before them counts them.
inline std::uint64_t list_pointer(const char* pointer, const char* target, list_of kind,
                                  std::uint64_t length) {
  return (length << 3 | static_cast<unsigned>(kind)) << 32 | offset_bits(pointer, target) | 1;
}

inline std::uint64_t list_tag(as_struct element, std::uint64_t count) {
  return element.sizes() << 32 | count << 2;
}

} // namespace roost::wire
