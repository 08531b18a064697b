#include "messages/values/value_document.hpp"

#include "messages/values/value_format.hpp"

#include <capnp/any.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <stdexcept>

namespace roost::detail {
namespace {

using byte_span = std::span<const std::byte>;
using schema::Value;

/// Cap'n Proto's traversal limit counts every access, even a second one to the same field, so
/// `spend` takes its place. Its nesting limit counts a list and its item as two levels.
constexpr capnp::ReaderOptions reader_options{.traversalLimitInWords = std::uint64_t{1} << 62,
                                              .nestingLimit = 2 * value_depth_max + 8};
constexpr std::uint64_t node_bytes_min = 16;

struct malformed : std::runtime_error {
  using runtime_error::runtime_error;
};

void require(bool condition, const char* otherwise) {
  if (!condition)
    throw malformed{otherwise};
}

byte_span to_span(capnp::Data::Reader data) {
  return std::as_bytes(std::span{data.begin(), data.size()});
}

std::string step_to(const value_document& document, Value::Reader parent, unsigned index) {
  if (parent.isList() || parent.isTuple())
    return fmt::format("[{}]", index);
  if (index % 2 == 0)
    return fmt::format(".keys[{}]", index / 2);
  const auto key = items_of(parent)[index - 1];
  if (key.isText() && parent.isRecord())
    return "." + std::string{key.getText().asChars().begin(), key.getText().size()};
  if (key.isText() || key.isLargeText())
    return fmt::format("[{}]", excerpt(document.buffer(key)));
  if (key.isInteger())
    return fmt::format("[{}]", key.getInteger());
  if (key.isUnsignedInteger())
    return fmt::format("[{}]", key.getUnsignedInteger());
  return fmt::format(".values[{}]", index / 2);
}

/// Fills `route`, from its end, with the index of each step from `node` down to `target`.
bool find_route(Value::Reader node, const void* target, std::vector<unsigned>& route) {
  if (address_of(node) == target)
    return true;
  const auto items = items_of(node);
  for (unsigned i = 0; i < items.size(); ++i) {
    if (find_route(items[i], target, route)) {
      route.insert(route.begin(), i);
      return true;
    }
  }
  return false;
}

/// The root pointer, if the bytes are a number, a boolean or null as the encoder lays them out.
/// Such a value has no other pointer, so it can be read unchecked.
const capnp::word* as_number(byte_span bytes) {
  constexpr std::uint64_t data_words = 2;
  constexpr std::uint64_t pointers = 1;
  static_assert(capnp::sizeInWords<Value>() == data_words + pointers);
  // The length of its one segment, and the pointer to the Value that follows.
  constexpr std::array head{(1 + data_words + pointers) << 32, data_words << 32 | pointers << 48};
  if (bytes.size() != sizeof head + (data_words + pointers) * sizeof(capnp::word) ||
      reinterpret_cast<std::uintptr_t>(bytes.data()) % sizeof(capnp::word) != 0 ||
      std::memcmp(bytes.data(), head.data(), sizeof head) != 0)
    return nullptr;
  const auto* root = reinterpret_cast<const capnp::word*>(bytes.data()) + 1;
  const auto node = capnp::readMessageUnchecked<Value>(root);
  return node.isNull() || node.isBoolean() || node.isInteger() || node.isUnsignedInteger() ||
                 node.isFloating()
             ? root
             : nullptr;
}

} // namespace

std::optional<std::string> value_document::open(byte_span bytes) {
  constexpr auto word_bytes = sizeof(capnp::word);
  try {
    require(bytes.size() >= 2 * word_bytes, "too few for any value");
    if (reinterpret_cast<std::uintptr_t>(bytes.data()) % word_bytes != 0) {
      aligned_copy_.resize(bytes.size() / word_bytes + 1);
      std::memcpy(aligned_copy_.data(), bytes.data(), bytes.size());
      bytes = std::as_bytes(std::span{aligned_copy_}).first(bytes.size());
    }
    const auto* start = reinterpret_cast<const capnp::word*>(bytes.data());
    message_.emplace(kj::arrayPtr(start, bytes.size() / word_bytes), reader_options);
    const auto message_bytes = static_cast<std::size_t>(message_->getEnd() - start) * word_bytes;
    buffers_ = bytes.subspan(std::min<std::size_t>(aligned(message_bytes), bytes.size()));
    unspent_bytes_ = bytes.size();
    root_ = message_->getRoot<Value>();
    check(root_, 0);
    open_ = true;
    return std::nullopt;
  } catch (const kj::Exception& problem) {
    return fmt::format("{} malformed bytes ({})", bytes.size(), problem.getDescription().cStr());
  } catch (const malformed& problem) {
    return fmt::format("{} malformed bytes ({})", bytes.size(), problem.what());
  }
}

/// Pointers that share a target could make a few bytes read as a vast value. A sound one has bytes
/// of its own for each of its parts.
void value_document::spend(std::uint64_t bytes) {
  require(bytes <= unspent_bytes_, "its parts overlap");
  unspent_bytes_ -= bytes;
}

void value_document::check(Value::Reader node, unsigned depth) {
  switch (node.which()) {
  case Value::NULL_:
  case Value::BOOLEAN:
  case Value::INTEGER:
  case Value::UNSIGNED_INTEGER:
  case Value::FLOATING:
    return;
  case Value::TEXT:
  case Value::LARGE_TEXT:
  case Value::BYTES:
  case Value::LARGE_BYTES:
  case Value::OPAQUE:
  case Value::LARGE_OPAQUE:
    return spend(buffer(node).size());
  case Value::LIST:
  case Value::TUPLE:
  case Value::MAP:
  case Value::RECORD: {
    require(depth < value_depth_max, "it is nested too deeply");
    const auto items = items_of(node);
    require(node.isList() || node.isTuple() || items.size() % 2 == 0, "a key has no value");
    spend(items.size() * node_bytes_min);
    for (const auto item : items)
      check(item, depth + 1);
    return;
  }
  case Value::TENSOR:
    return check_tensor(node.getTensor());
  case Value::REFERENCE:
    return static_cast<void>(node.getReference());
  case Value::INPUT:
    return static_cast<void>(node.getInput());
  }
  throw malformed{"it holds a kind of value that this version does not know"};
}

void value_document::check_tensor(schema::Tensor::Reader node) {
  require(node.getDtype() < dtype_count && (node.isElements() || node.isLargeElements()),
          "it holds a kind of tensor that this version does not know");
  const capnp::AnyList::Reader shape = node.getShape();
  require(shape.size() == 0 || shape.getElementSize() == capnp::ElementSize::EIGHT_BYTES,
          "a tensor has no proper shape");
  const auto found = tensor(node);
  spend(found.shape.size_bytes() + found.bytes.size());
  require(shape_bytes(found.shape, element_bytes(found.type)) == found.bytes.size(),
          "a tensor's elements do not fill its shape");
}

byte_span value_document::locate(schema::Extent::Reader extent) const {
  const auto offset = extent.getOffset();
  require(offset % buffer_alignment == 0 && offset <= buffers_.size() &&
              extent.getSize() <= buffers_.size() - offset,
          "a buffer is cut short or misplaced");
  return buffers_.subspan(offset, extent.getSize());
}

byte_span value_document::buffer(Value::Reader node) const {
  switch (node.which()) {
  case Value::TEXT:
    return to_span(node.getText());
  case Value::BYTES:
    return to_span(node.getBytes());
  case Value::OPAQUE:
    return to_span(node.getOpaque());
  case Value::LARGE_TEXT:
    return locate(node.getLargeText());
  case Value::LARGE_BYTES:
    return locate(node.getLargeBytes());
  case Value::LARGE_OPAQUE:
    return locate(node.getLargeOpaque());
  default:
    return {};
  }
}

raw_tensor value_document::tensor(schema::Tensor::Reader node) const {
  const capnp::AnyList::Reader shape = node.getShape();
  return {
      .type = static_cast<dtype>(node.getDtype()),
      .shape = {reinterpret_cast<const std::uint64_t*>(shape.getRawBytes().begin()), shape.size()},
      .bytes = node.isElements() ? to_span(node.getElements()) : locate(node.getLargeElements())};
}

opened_input decoder_state::open_input(object_id id) {
  const bool ascends = numbers.empty() || numbers.back().first < id;
  if (!ascends)
    if (const auto known =
            std::ranges::lower_bound(numbers, id, {}, [](auto& x) { return x.first; });
        known->first == id)
      return {capnp::readMessageUnchecked<Value>(known->second)};
  if (const auto known = inputs.find(id); known != inputs.end() && known->second.is_open())
    return {known->second.root(), &known->second};
  const auto encoded = context->input(id);
  if (const auto* number = ascends ? as_number(encoded) : nullptr) {
    numbers.emplace_back(id, number);
    return {capnp::readMessageUnchecked<Value>(number)};
  }
  auto& added = inputs[id];
  auto problem = added.open(encoded);
  return {added.root(), &added, std::move(problem)};
}

capnp::List<Value>::Reader items_of(Value::Reader node) {
  switch (node.which()) {
  case Value::LIST:
    return node.getList();
  case Value::TUPLE:
    return node.getTuple();
  case Value::MAP:
    return node.getMap();
  case Value::RECORD:
    return node.getRecord();
  default:
    return {};
  }
}

const void* address_of(Value::Reader node) {
  return capnp::AnyStruct::Reader{node}.getDataSection().begin();
}

std::string place_of(const value_source& source, const void* node) {
  auto place = source.parent ? place_of(*source.parent, source.input_node)
                             : std::string{source.decoder->root_name};
  if (source.document == nullptr)
    return place;
  auto parent = source.document->root();
  std::vector<unsigned> route;
  find_route(parent, node, route);
  for (const auto index : route) {
    if (address_of(parent) == source.decoder->arguments_node)
      place = fmt::format("argument {}", index + 1);
    else
      place += step_to(*source.document, parent, index);
    parent = items_of(parent)[index];
  }
  return place;
}

std::string excerpt(byte_span text) {
  constexpr std::size_t shown_bytes_max = 40;
  const std::string_view all{reinterpret_cast<const char*>(text.data()), text.size()};
  return fmt::format("{:?}{}", all.substr(0, shown_bytes_max),
                     all.size() > shown_bytes_max ? "..." : "");
}

} // namespace roost::detail
