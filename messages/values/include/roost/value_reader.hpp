#pragma once

#include <roost/ids.hpp>
#include <roost/tensor.hpp>
#include <roost/value_slot.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace roost {

class list_reader;
class map_reader;

namespace detail {
struct decoder_state;
struct value_source;
} // namespace detail

enum class value_kind : std::uint8_t {
  null,
  boolean,
  integer,
  unsigned_integer,
  floating,
  text,
  bytes,
  opaque,
  list,
  tuple,
  map,
  record,
  tensor,
  reference,
};

/// What a decoder needs from the process around it.
class decode_context {
public:
  virtual ~decode_context() = default;

  /// The encoded value of an input, which must outlive the decoder. It is asked for once.
  virtual std::span<const std::byte> input(object_id id) = 0;
};

/// One value. It and the views that it gives are valid while the decoder and the bytes live. Where
/// an input was written, it reads that object's value. Asking for what is not there throws
/// `serialization_failed`, naming the place.
class value_reader {
public:
  [[nodiscard]] value_kind kind() const;
  [[nodiscard]] bool is_null() const { return kind() == value_kind::null; }

  [[nodiscard]] bool boolean() const;
  /// An integer of either kind that lies in this range.
  [[nodiscard]] std::int64_t
  integer(std::int64_t min = std::numeric_limits<std::int64_t>::min(),
          std::int64_t max = std::numeric_limits<std::int64_t>::max()) const;
  [[nodiscard]] std::uint64_t
  unsigned_integer(std::uint64_t max = std::numeric_limits<std::uint64_t>::max()) const;
  /// Also reads an integer.
  [[nodiscard]] double floating() const;
  /// Also reads bytes.
  [[nodiscard]] std::string_view text() const;
  [[nodiscard]] std::span<const std::byte> bytes() const;
  [[nodiscard]] std::span<const std::byte> opaque() const;
  [[nodiscard]] raw_tensor tensor() const;
  [[nodiscard]] raw_tensor tensor(dtype expected) const;
  [[nodiscard]] object_id reference() const;

  /// The items of a list, a tuple, a tensor of rank 1, or bytes.
  [[nodiscard]] list_reader list() const;
  /// The same, if there are exactly so many.
  [[nodiscard]] list_reader tuple(std::size_t size) const;
  /// The same, and errors call item 0 "argument 1".
  [[nodiscard]] list_reader arguments(std::size_t count) const;
  /// The entries of a map or a record.
  [[nodiscard]] map_reader map() const;
  /// The same, but an error says that a record was expected.
  [[nodiscard]] map_reader record() const;
  /// The elements, if it is a tensor of rank 1 and of this type. Bytes count as `uint8`.
  [[nodiscard]] std::optional<std::span<const std::byte>> elements(dtype type) const;

  /// Null if the decoder has none.
  [[nodiscard]] decode_context* context() const;
  /// Keeps this alive for as long as the decoder, so that a view can show it.
  void keep(std::shared_ptr<const void> storage) const;

  /// Its place, such as `argument 2.layers[3].rate`. This searches the value, so it is for errors.
  [[nodiscard]] std::string where() const;
  /// Throws `serialization_failed` for this place. By default `found` describes the value.
  [[noreturn]] void mismatch(std::string_view expected, std::string_view found = {}) const;

private:
  friend class list_reader;
  friend class value_decoder;
  struct scalar;
  static constexpr std::uint64_t whole = std::numeric_limits<std::uint64_t>::max();

  value_reader(const detail::value_slot& node, const detail::value_source* source,
               std::uint64_t element = whole)
      : node_{node}, source_{source}, element_{element} {}
  void follow_inputs();
  [[nodiscard]] scalar read_scalar() const;
  [[nodiscard]] std::string description() const;

  detail::value_slot node_;
  const detail::value_source* source_;
  std::uint64_t element_; ///< Which element of the node, a tensor, this reader stands for.
};

class list_reader {
public:
  [[nodiscard]] std::size_t size() const { return size_; }
  value_reader operator[](std::size_t index) const;

private:
  friend class value_reader;
  list_reader(const detail::value_slot& items, const detail::value_source* source,
              std::size_t count, bool of_tensor)
      : items_{items}, source_{source}, size_{count}, of_tensor_{of_tensor} {}

  detail::value_slot items_; ///< The list of items, or the node of the tensor.
  const detail::value_source* source_;
  std::size_t size_;
  bool of_tensor_;
};

class map_reader {
public:
  [[nodiscard]] std::size_t size() const { return items_.size() / 2; }
  [[nodiscard]] value_reader key(std::size_t index) const { return items_[2 * index]; }
  [[nodiscard]] value_reader value(std::size_t index) const { return items_[2 * index + 1]; }
  /// The value whose key is this text. The search starts at `likely_index`.
  [[nodiscard]] std::optional<value_reader> find(std::string_view name,
                                                 std::size_t likely_index = 0) const;

private:
  friend class value_reader;
  explicit map_reader(const list_reader& items) : items_{items} {}

  list_reader items_;
};

/// Reads one encoded value in place; bytes that are not aligned to 8 are copied first. Only one
/// thread at a time may use a decoder and its readers.
class value_decoder {
public:
  /// All three must outlive the decoder. Places in errors start with `root_name`.
  explicit value_decoder(std::span<const std::byte> bytes, decode_context* context = nullptr,
                         std::string_view root_name = "value");
  value_decoder(const value_decoder&) = delete;
  value_decoder& operator=(const value_decoder&) = delete;
  ~value_decoder();

  /// Throws `serialization_failed` if the bytes are malformed.
  [[nodiscard]] value_reader root();

private:
  alignas(std::max_align_t) std::array<std::byte, 768> storage_;
  detail::decoder_state* state_;
};

} // namespace roost
