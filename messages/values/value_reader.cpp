#include <roost/error.hpp>
#include <roost/value_reader.hpp>

#include "messages/values/value_document.hpp"
#include "messages/values/value_format.hpp"

#include <fmt/format.h>

#include <new>

namespace roost {
namespace {

using byte_span = std::span<const std::byte>;
using detail::pack;
using schema::Value;

/// How many inputs a reader may be inside at once, which ends any circle of them.
constexpr unsigned input_depth_max = 8;

Value::Reader reader(const detail::value_slot& slot) {
  return detail::unpack<Value::Reader>(slot);
}

/// The type and the bytes of a tensor, or of bytes.
raw_tensor array_of(const detail::value_source& source, Value::Reader node) {
  if (node.isTensor())
    return source.document->tensor(node.getTensor());
  return {.type = dtype::uint8, .bytes = source.document->buffer(node)};
}

bool is_flat_array(Value::Reader node) {
  return node.isBytes() || node.isLargeBytes() ||
         (node.isTensor() && node.getTensor().getShape().size() == 1);
}

template <class T>
T load(byte_span bytes, std::uint64_t index) {
  T element;
  std::memcpy(static_cast<void*>(&element), &bytes[index * sizeof element], sizeof element);
  return element;
}

std::string counted(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

} // namespace

/// The kind of any value, and the content of a boolean or a number.
struct value_reader::scalar {
  value_kind kind;
  std::uint64_t bits = 0;

  static scalar of(std::signed_integral auto value) {
    return {value_kind::integer, static_cast<std::uint64_t>(std::int64_t{value})};
  }
  static scalar of(std::unsigned_integral auto value) {
    return {value_kind::unsigned_integer, value};
  }
  static scalar of(bool value) { return {value_kind::boolean, value ? 1U : 0U}; }
  static scalar of(double value) {
    return {value_kind::floating, std::bit_cast<std::uint64_t>(value)};
  }

  static scalar of(const raw_tensor& array, std::uint64_t index) {
    switch (array.type) {
    case dtype::boolean:
      return of(load<std::uint8_t>(array.bytes, index) != 0);
    case dtype::int8:
      return of(load<std::int8_t>(array.bytes, index));
    case dtype::int16:
      return of(load<std::int16_t>(array.bytes, index));
    case dtype::int32:
      return of(load<std::int32_t>(array.bytes, index));
    case dtype::int64:
      return of(load<std::int64_t>(array.bytes, index));
    case dtype::uint8:
      return of(load<std::uint8_t>(array.bytes, index));
    case dtype::uint16:
      return of(load<std::uint16_t>(array.bytes, index));
    case dtype::uint32:
      return of(load<std::uint32_t>(array.bytes, index));
    case dtype::uint64:
      return of(load<std::uint64_t>(array.bytes, index));
    case dtype::float16:
      return of(static_cast<float>(load<float16>(array.bytes, index)));
    case dtype::bfloat16:
      return of(static_cast<float>(load<bfloat16>(array.bytes, index)));
    case dtype::float32:
      return of(load<float>(array.bytes, index));
    case dtype::float64:
      break;
    }
    return of(load<double>(array.bytes, index));
  }

  [[nodiscard]] std::int64_t as_signed() const { return static_cast<std::int64_t>(bits); }
  [[nodiscard]] bool negative() const { return kind == value_kind::integer && as_signed() < 0; }
  [[nodiscard]] bool integral() const {
    return kind == value_kind::integer || kind == value_kind::unsigned_integer;
  }
};

value_reader::scalar value_reader::read_scalar() const {
  const auto node = reader(node_);
  if (element_ != whole)
    return scalar::of(array_of(*source_, node), element_);
  switch (node.which()) {
  case Value::BOOLEAN:
    return scalar::of(node.getBoolean());
  case Value::INTEGER:
    return scalar::of(node.getInteger());
  case Value::UNSIGNED_INTEGER:
    return scalar::of(node.getUnsignedInteger());
  case Value::FLOATING:
    return scalar::of(node.getFloating());
  case Value::TEXT:
  case Value::LARGE_TEXT:
    return {value_kind::text};
  case Value::BYTES:
  case Value::LARGE_BYTES:
    return {value_kind::bytes};
  case Value::OPAQUE:
  case Value::LARGE_OPAQUE:
    return {value_kind::opaque};
  case Value::LIST:
    return {value_kind::list};
  case Value::TUPLE:
    return {value_kind::tuple};
  case Value::MAP:
    return {value_kind::map};
  case Value::RECORD:
    return {value_kind::record};
  case Value::TENSOR:
    return {value_kind::tensor};
  case Value::REFERENCE:
  case Value::INPUT:
    return {value_kind::reference};
  case Value::NULL_:
    break;
  }
  return {value_kind::null};
}

void value_reader::follow_inputs() {
  while (reader(node_).isInput()) {
    auto& decoder = *source_->decoder;
    const auto node = reader(node_);
    const object_id id{node.getInput().getOrigin(), node.getInput().getNumber()};
    if (!decoder.context)
      mismatch("a value", fmt::format("the input {}, which is not at hand", to_string(id)));
    if (source_->depth == input_depth_max)
      mismatch("a value", fmt::format("inputs nested more than {} deep", input_depth_max));
    const auto input = decoder.open_input(id);
    if (input.problem)
      mismatch("an encoded value", *input.problem);
    decoder.input_sources.push_front({.decoder = &decoder,
                                      .document = input.document,
                                      .parent = source_,
                                      .input_node = detail::address_of(node),
                                      .depth = source_->depth + 1});
    source_ = &decoder.input_sources.front();
    node_ = pack(input.root);
  }
}

value_kind value_reader::kind() const {
  return read_scalar().kind;
}

bool value_reader::boolean() const {
  const auto found = read_scalar();
  if (found.kind != value_kind::boolean)
    mismatch("a boolean");
  return found.bits != 0;
}

std::int64_t value_reader::integer(std::int64_t min, std::int64_t max) const {
  const auto found = read_scalar();
  if (!found.integral())
    mismatch("an integer");
  const auto value = found.as_signed();
  if ((value < 0 && !found.negative()) || value < min || value > max)
    mismatch(fmt::format("an integer from {} to {}", min, max));
  return value;
}

std::uint64_t value_reader::unsigned_integer(std::uint64_t max) const {
  const auto found = read_scalar();
  if (!found.integral())
    mismatch("an integer");
  if (found.negative() || found.bits > max)
    mismatch(fmt::format("an integer from 0 to {}", max));
  return found.bits;
}

double value_reader::floating() const {
  const auto found = read_scalar();
  if (found.kind == value_kind::floating)
    return std::bit_cast<double>(found.bits);
  if (!found.integral())
    mismatch("a number");
  return found.negative() ? static_cast<double>(found.as_signed())
                          : static_cast<double>(found.bits);
}

std::string_view value_reader::text() const {
  if (const auto found = kind(); found != value_kind::text && found != value_kind::bytes)
    mismatch("text");
  const auto content = source_->document->buffer(reader(node_));
  return {reinterpret_cast<const char*>(content.data()), content.size()};
}

byte_span value_reader::bytes() const {
  if (kind() != value_kind::bytes)
    mismatch("bytes");
  return source_->document->buffer(reader(node_));
}

byte_span value_reader::opaque() const {
  if (kind() != value_kind::opaque)
    mismatch("an opaque value");
  return source_->document->buffer(reader(node_));
}

raw_tensor value_reader::tensor() const {
  if (kind() != value_kind::tensor)
    mismatch("a tensor");
  return array_of(*source_, reader(node_));
}

raw_tensor value_reader::tensor(dtype expected) const {
  if (kind() == value_kind::tensor)
    if (const auto found = tensor(); found.type == expected)
      return found;
  mismatch(fmt::format("a tensor of {}", to_string(expected)));
}

object_id value_reader::reference() const {
  if (kind() != value_kind::reference)
    mismatch("a reference to an object");
  const auto id = reader(node_).getReference();
  return {id.getOrigin(), id.getNumber()};
}

list_reader value_reader::list() const {
  const auto node = reader(node_);
  if (node.isList() || node.isTuple()) {
    const auto items = detail::items_of(node);
    return {pack(items), source_, items.size(), false};
  }
  if (element_ != whole || !is_flat_array(node))
    mismatch("a list");
  const auto array = array_of(*source_, node);
  return {node_, source_, array.bytes.size() / element_bytes(array.type), true};
}

list_reader value_reader::tuple(std::size_t size) const {
  const auto node = reader(node_);
  if (node.isTuple() || node.isList() || (element_ == whole && is_flat_array(node)))
    if (const auto items = list(); items.size() == size)
      return items;
  mismatch("a tuple or list of " + counted(size, "item"));
}

list_reader value_reader::arguments(std::size_t count) const {
  const auto items = list();
  if (items.size() != count)
    throw error{serialization_failed{{},
                                     fmt::format("argument {}", std::min(items.size(), count) + 1),
                                     counted(count, "argument"),
                                     counted(items.size(), "argument")}};
  source_->decoder->arguments_node = detail::address_of(reader(node_));
  return items;
}

map_reader value_reader::map() const {
  const auto node = reader(node_);
  if (!node.isMap() && !node.isRecord())
    mismatch("a map");
  const auto items = detail::items_of(node);
  return map_reader{{pack(items), source_, items.size(), false}};
}

map_reader value_reader::record() const {
  if (const auto node = reader(node_); !node.isMap() && !node.isRecord())
    mismatch("a record");
  return map();
}

std::optional<byte_span> value_reader::elements(dtype type) const {
  if (const auto node = reader(node_); element_ == whole && is_flat_array(node))
    if (const auto array = array_of(*source_, node); array.type == type)
      return array.bytes;
  return std::nullopt;
}

decode_context* value_reader::context() const {
  return source_->decoder->context;
}

void value_reader::keep(std::shared_ptr<const void> storage) const {
  source_->decoder->kept.push_back(std::move(storage));
}

std::string value_reader::where() const {
  const auto place = detail::place_of(*source_, detail::address_of(reader(node_)));
  return element_ == whole ? place : fmt::format("{}[{}]", place, element_);
}

std::string value_reader::description() const {
  const auto found = read_scalar();
  switch (found.kind) {
  case value_kind::null:
    break;
  case value_kind::boolean:
    return fmt::format("the boolean {}", found.bits != 0);
  case value_kind::integer:
    return fmt::format("the integer {}", found.as_signed());
  case value_kind::unsigned_integer:
    return fmt::format("the integer {}", found.bits);
  case value_kind::floating:
    return fmt::format("the floating-point number {}", floating());
  case value_kind::text:
    return "the text " + detail::excerpt(std::as_bytes(std::span{text()}));
  case value_kind::bytes:
    return counted(bytes().size(), "byte");
  case value_kind::opaque:
    return "an opaque value (a pickle) of " + counted(opaque().size(), "byte");
  case value_kind::list:
    return "a list of " + counted(list().size(), "item");
  case value_kind::tuple:
    return "a tuple of " + counted(list().size(), "item");
  case value_kind::map:
    return "a map with " + counted(map().size(), "key");
  case value_kind::record:
    return "a record with " + counted(map().size(), "field");
  case value_kind::tensor:
    return fmt::format("a tensor of {} with shape {}", to_string(tensor().type),
                       detail::format_shape(tensor().shape));
  case value_kind::reference:
    return "a reference to the object " + to_string(reference());
  }
  return "null";
}

void value_reader::mismatch(std::string_view expected, std::string_view found) const {
  throw error{serialization_failed{
      {}, where(), std::string{expected}, found.empty() ? description() : std::string{found}}};
}

value_reader list_reader::operator[](std::size_t index) const {
  if (index >= size_)
    throw error{invalid_request{
        {}, fmt::format("a codec read item {} of a container of {}", index, size_)}};
  if (of_tensor_)
    return {items_, source_, index};
  const auto node =
      detail::unpack<capnp::List<Value>::Reader>(items_)[static_cast<unsigned>(index)];
  value_reader item{pack(node), source_};
  if (node.isInput())
    item.follow_inputs();
  return item;
}

std::optional<value_reader> map_reader::find(std::string_view name,
                                             std::size_t likely_index) const {
  for (std::size_t tried = 0; tried < size(); ++tried) {
    const auto index = (likely_index + tried) % size();
    if (const auto each = key(index); each.kind() == value_kind::text && each.text() == name)
      return value(index);
  }
  return std::nullopt;
}

value_decoder::value_decoder(byte_span bytes, decode_context* context, std::string_view root_name) {
  static_assert(sizeof(detail::decoder_state) <= sizeof storage_);
  state_ = new (storage_.data()) detail::decoder_state{bytes, context, root_name};
}

value_decoder::~value_decoder() {
  std::destroy_at(state_);
}

value_reader value_decoder::root() {
  if (!state_->document.is_open())
    if (auto problem = state_->document.open(state_->bytes))
      throw error{serialization_failed{
          {}, std::string{state_->root_name}, "an encoded value", std::move(*problem)}};
  value_reader top{pack(state_->document.root()), &state_->source};
  top.follow_inputs();
  return top;
}

} // namespace roost
