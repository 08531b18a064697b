#pragma once

#include <roost/ids.hpp>
#include <roost/tensor.hpp>
#include <roost/value_slot.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace roost {

class list_writer;
class map_writer;
class record_writer;

namespace detail {

class encoder_state;

/// What a writer hands down to those of its items.
struct writer_scope {
  encoder_state* encoder;
  unsigned depth;
  bool copies;
};

} // namespace detail

/// The place of one value, valid while its encoder lives. Write each place once; it is null until
/// then. What is too long or too deep throws `limit_exceeded`.
///
/// Texts, bytes, opaques and tensors of 4 KiB or more are borrowed: they must stay alive and
/// unchanged until the encoder's output has been used.
class value_writer {
public:
  /// The same place, but all that is written in it or below it is copied at once.
  [[nodiscard]] value_writer copying() const {
    return {node_, {scope_.encoder, scope_.depth, true}};
  }

  void null() const;
  void boolean(bool value) const;
  void integer(std::int64_t value) const;
  void unsigned_integer(std::uint64_t value) const;
  void floating(double value) const;
  void text(std::string_view value) const;
  void bytes(std::span<const std::byte> value) const;
  /// Bytes that only their writer's language understands, such as a pickle.
  void opaque(std::span<const std::byte> value) const;
  /// Throws `invalid_request` unless the bytes fill the shape.
  void tensor(const raw_tensor& value) const;
  /// A handle to an object.
  void reference(object_id id) const;
  /// Readers find that object's value here.
  void input(object_id id) const;

  // NOLINTBEGIN(modernize-use-nodiscard): an empty one needs nothing more.
  list_writer list(std::size_t size) const;
  list_writer tuple(std::size_t size) const;
  map_writer map(std::size_t size) const;
  record_writer record(std::size_t size) const;
  // NOLINTEND(modernize-use-nodiscard)

private:
  friend class list_writer;
  friend class value_encoder;
  value_writer(const detail::value_slot& node, detail::writer_scope scope)
      : node_{node}, scope_{scope} {}

  detail::value_slot node_;
  detail::writer_scope scope_;
};

/// The items of a list or a tuple.
class list_writer {
public:
  value_writer operator[](std::size_t index) const;

private:
  friend class value_writer;
  list_writer(const detail::value_slot& items, detail::writer_scope parent)
      : items_{items}, scope_{parent.encoder, parent.depth + 1, parent.copies} {}

  detail::value_slot items_;
  detail::writer_scope scope_;
};

class map_writer {
public:
  [[nodiscard]] value_writer key(std::size_t index) const { return items_[2 * index]; }
  [[nodiscard]] value_writer value(std::size_t index) const { return items_[2 * index + 1]; }

private:
  friend class value_writer;
  explicit map_writer(const list_writer& items) : items_{items} {}

  list_writer items_;
};

class record_writer {
public:
  /// Names a field, and gives the place of its value.
  [[nodiscard]] value_writer field(std::size_t index, std::string_view name) const {
    items_[2 * index].copying().text(name);
    return items_[2 * index + 1];
  }

private:
  friend class value_writer;
  explicit record_writer(const list_writer& items) : items_{items} {}

  list_writer items_;
};

/// Builds one encoded value: a Cap'n Proto message, then its large buffers, each at a multiple of
/// 64 bytes from the start. A small value is built without allocating.
class value_encoder {
public:
  value_encoder();
  value_encoder(const value_encoder&) = delete;
  value_encoder& operator=(const value_encoder&) = delete;
  ~value_encoder();

  [[nodiscard]] value_writer root();

  /// The length of the encoded value.
  [[nodiscard]] std::uint64_t size() const;
  [[nodiscard]] std::string flatten() const;
  /// The same bytes without a copy. They last until the next write, or the encoder's end.
  [[nodiscard]] std::vector<std::span<const std::byte>> pieces() const;

  /// The ids given to `input`, each once, in the order of first use.
  [[nodiscard]] const std::vector<object_id>& inputs() const;
  /// The ids given to `reference`, likewise.
  [[nodiscard]] const std::vector<object_id>& references() const;

private:
  alignas(std::max_align_t) std::array<std::byte, 1280> storage_;
  detail::encoder_state* state_;
};

} // namespace roost
