#pragma once

#include <roost/value_reader.hpp>

#include "messages/values/value.capnp.h"

#include <capnp/serialize.h>

#include <forward_list>
#include <optional>
#include <unordered_map>
#include <vector>

namespace roost::detail {

/// One encoded value, checked whole when it is opened. After that no access to it can fail, and
/// reading all of it costs no more than its length suggests.
class value_document {
public:
  /// Returns what is wrong with the bytes, if anything is.
  std::optional<std::string> open(std::span<const std::byte> bytes);
  [[nodiscard]] bool is_open() const { return open_; }

  [[nodiscard]] schema::Value::Reader root() const { return root_; }
  /// The content of a text, bytes or an opaque.
  [[nodiscard]] std::span<const std::byte> buffer(schema::Value::Reader node) const;
  /// A tensor.
  [[nodiscard]] raw_tensor tensor(schema::Tensor::Reader node) const;

private:
  [[nodiscard]] std::span<const std::byte> locate(schema::Extent::Reader extent) const;
  void check(schema::Value::Reader node, unsigned depth);
  void check_tensor(schema::Tensor::Reader node);
  void spend(std::uint64_t bytes);

  std::vector<std::uint64_t> aligned_copy_;
  std::optional<capnp::FlatArrayMessageReader> message_;
  schema::Value::Reader root_;
  std::span<const std::byte> buffers_;
  std::uint64_t unspent_bytes_ = 0;
  bool open_ = false;
};

/// The items of a list, tuple, map or record; none for anything else.
capnp::List<schema::Value>::Reader items_of(schema::Value::Reader node);

/// What tells a node from all others.
const void* address_of(schema::Value::Reader node);

/// A document, and the way by which a reader came to it.
struct value_source {
  decoder_state* decoder = nullptr;
  const value_document* document = nullptr; ///< Null for an input that is only a number.
  const value_source* parent = nullptr;     ///< Null for the decoder's own document.
  const void* input_node = nullptr; ///< The node of the parent that stands for this document.
  unsigned depth = 0;
};

struct opened_input {
  schema::Value::Reader root{};
  const value_document* document = nullptr;
  std::optional<std::string> problem{};
};

struct decoder_state {
  decoder_state(std::span<const std::byte> encoded, decode_context* around, std::string_view name)
      : bytes{encoded}, context{around}, root_name{name} {}

  /// Asks the context, the first time.
  opened_input open_input(object_id id);

  std::span<const std::byte> bytes;
  decode_context* context;
  std::string_view root_name;
  value_document document;
  value_source source{.decoder = this, .document = &document};
  const void* arguments_node = nullptr;
  std::unordered_map<object_id, value_document> inputs;
  /// Inputs that are only a number, by ascending id. A document would be ten times their size.
  std::vector<std::pair<object_id, const capnp::word*>> numbers;
  std::forward_list<value_source> input_sources;
  std::vector<std::shared_ptr<const void>> kept;
};

/// The path from the decoder's root to a node, through any inputs on the way.
std::string place_of(const value_source& source, const void* node);

/// Text in quotes, escaped and cut short for a message.
std::string excerpt(std::span<const std::byte> text);

} // namespace roost::detail
