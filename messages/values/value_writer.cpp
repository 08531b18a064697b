#include <roost/error.hpp>
#include <roost/value_writer.hpp>

#include "messages/values/value.capnp.h"
#include "messages/values/value_format.hpp"

#include <capnp/message.h>
#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <new>
#include <unordered_set>

namespace roost {
namespace {

using byte_span = std::span<const std::byte>;
using detail::pack;
using schema::Value;

constexpr std::size_t large_buffer_bytes_min = 4096;
/// A list lies in one segment, which holds under 2^29 words, and an item takes three.
constexpr std::size_t list_items_max = std::size_t{1} << 27;
constexpr std::size_t tensor_rank_max = 64;

/// Starts in its own scratch space. Unlike MallocMessageBuilder it reports a refused allocation as
/// std::bad_alloc, which a worker knows to be the task's memory error.
class scratch_message final : public capnp::MessageBuilder {
public:
  kj::ArrayPtr<capnp::word> allocateSegment(unsigned words_min) override {
    if (words_so_far_ == 0 && words_min <= scratch_.size()) {
      words_so_far_ = scratch_.size();
      return {reinterpret_cast<capnp::word*>(scratch_.data()), scratch_.size()};
    }
    const auto words = std::max<std::size_t>(words_min, std::min(4 * words_so_far_, growth_max));
    segment fresh{std::calloc(words, sizeof(capnp::word))};
    if (!fresh)
      throw std::bad_alloc{};
    words_so_far_ += words;
    return {static_cast<capnp::word*>(segments_.emplace_back(std::move(fresh)).get()), words};
  }

private:
  struct release {
    void operator()(void* memory) const { std::free(memory); }
  };
  using segment = std::unique_ptr<void, release>;
  static constexpr std::size_t growth_max = std::size_t{1} << 23;

  std::array<std::uint64_t, 64> scratch_{};
  std::size_t words_so_far_ = 0;
  std::vector<segment> segments_;
};

struct distinct_ids {
  std::vector<object_id> in_order;
  std::unordered_set<object_id> seen; ///< Empty while they ascend, as they mostly do.

  void write(schema::ObjectId::Builder to, object_id id) {
    to.setOrigin(id.origin);
    to.setNumber(id.number);
    if (seen.empty() && !in_order.empty() && id <= in_order.back())
      seen.insert(in_order.begin(), in_order.end());
    if (seen.empty() || seen.insert(id).second)
      in_order.push_back(id);
  }
};

Value::Builder builder(const detail::value_slot& slot) {
  return detail::unpack(slot, Value::Builder{nullptr});
}

capnp::Data::Reader to_data(byte_span bytes) {
  // Cap'n Proto hands the pointer to memcpy even when there is nothing to copy.
  const void* start = bytes.empty() ? static_cast<const void*>("") : bytes.data();
  return {static_cast<const kj::byte*>(start), bytes.size()};
}

bool is_large(byte_span bytes) {
  return bytes.size() >= large_buffer_bytes_min;
}

void check_limit(const char* what, std::uint64_t limit, std::uint64_t figure) {
  if (figure > limit)
    throw error{limit_exceeded{{}, what, limit, figure}};
}

/// The length of the list that holds `size` entries of `width` items each.
unsigned item_count(const detail::writer_scope& scope, std::size_t size, std::size_t width) {
  check_limit("the depth of a value's nesting", detail::value_depth_max, scope.depth + 1);
  check_limit("the number of entries in one container (other than a vector of numbers)",
              list_items_max / width, size);
  return static_cast<unsigned>(size * width);
}

} // namespace

class detail::encoder_state {
public:
  encoder_state() : root_{message_.initRoot<Value>()} {}

  Value::Builder root() { return root_; }
  distinct_ids& inputs() { return inputs_; }
  distinct_ids& references() { return references_; }

  void add_buffer(schema::Extent::Builder extent, byte_span bytes, bool copy) {
    if (copy)
      bytes = copies_.emplace_back(bytes.begin(), bytes.end());
    buffers_.push_back(bytes);
    extent.setOffset(aligned(buffer_bytes_));
    extent.setSize(bytes.size());
    buffer_bytes_ = aligned(buffer_bytes_) + bytes.size();
  }

  std::uint64_t size() {
    const auto message = message_bytes();
    return buffers_.empty() ? message : aligned(message) + buffer_bytes_;
  }

  void for_each_piece(auto&& take) {
    static constexpr std::array<std::byte, buffer_alignment> zeros{};
    const auto segments = message_.getSegmentsForOutput();
    take(std::as_bytes(segment_table(segments)));
    for (const auto& segment : segments)
      take(std::as_bytes(std::span{segment.begin(), segment.size()}));
    std::uint64_t offset = buffers_.empty() ? 0 : message_bytes();
    for (const auto buffer : buffers_) {
      if (aligned(offset) != offset)
        take(byte_span{zeros}.first(aligned(offset) - offset));
      take(buffer);
      offset = aligned(offset) + buffer.size();
    }
  }

private:
  using segment_list = kj::ArrayPtr<const kj::ArrayPtr<const capnp::word>>;

  static std::size_t table_entries(segment_list segments) { return segments.size() / 2 * 2 + 2; }

  std::uint64_t message_bytes() {
    const auto segments = message_.getSegmentsForOutput();
    std::uint64_t total = table_entries(segments) * sizeof(std::uint32_t);
    for (const auto& segment : segments)
      total += segment.asBytes().size();
    return total;
  }

  /// Cap'n Proto's framing, which its own functions only write to a stream or a fresh array.
  std::span<const std::uint32_t> segment_table(segment_list segments) {
    std::span<std::uint32_t> table = short_table_;
    if (segments.size() > 1) {
      long_table_.resize(table_entries(segments));
      table = long_table_;
    }
    table[0] = static_cast<std::uint32_t>(segments.size() - 1);
    for (std::size_t i = 0; i < segments.size(); ++i)
      table[i + 1] = static_cast<std::uint32_t>(segments[i].size());
    return table;
  }

  scratch_message message_;
  Value::Builder root_;
  std::array<std::uint32_t, 2> short_table_{};
  std::vector<std::uint32_t> long_table_;
  std::vector<byte_span> buffers_;
  std::vector<std::vector<std::byte>> copies_;
  std::uint64_t buffer_bytes_ = 0;
  distinct_ids inputs_;
  distinct_ids references_;
};

void value_writer::null() const {
  builder(node_).setNull();
}

void value_writer::boolean(bool value) const {
  builder(node_).setBoolean(value);
}

void value_writer::integer(std::int64_t value) const {
  builder(node_).setInteger(value);
}

void value_writer::unsigned_integer(std::uint64_t value) const {
  builder(node_).setUnsignedInteger(value);
}

void value_writer::floating(double value) const {
  builder(node_).setFloating(value);
}

void value_writer::text(std::string_view value) const {
  const auto content = std::as_bytes(std::span{value});
  if (is_large(content))
    scope_.encoder->add_buffer(builder(node_).initLargeText(), content, scope_.copies);
  else
    builder(node_).setText(to_data(content));
}

void value_writer::bytes(byte_span value) const {
  if (is_large(value))
    scope_.encoder->add_buffer(builder(node_).initLargeBytes(), value, scope_.copies);
  else
    builder(node_).setBytes(to_data(value));
}

void value_writer::opaque(byte_span value) const {
  if (is_large(value))
    scope_.encoder->add_buffer(builder(node_).initLargeOpaque(), value, scope_.copies);
  else
    builder(node_).setOpaque(to_data(value));
}

void value_writer::tensor(const raw_tensor& value) const {
  check_limit("the number of a tensor's axes", tensor_rank_max, value.shape.size());
  if (detail::shape_bytes(value.shape, element_bytes(value.type)) != value.bytes.size())
    throw error{invalid_request{{},
                                fmt::format("{} bytes do not make a tensor of {} with shape {}",
                                            value.bytes.size(), to_string(value.type),
                                            detail::format_shape(value.shape))}};
  auto to = builder(node_).initTensor();
  to.setDtype(static_cast<std::uint16_t>(value.type));
  to.setShape(kj::arrayPtr(value.shape.data(), value.shape.size()));
  if (is_large(value.bytes))
    scope_.encoder->add_buffer(to.initLargeElements(), value.bytes, scope_.copies);
  else
    to.setElements(to_data(value.bytes));
}

void value_writer::reference(object_id id) const {
  scope_.encoder->references().write(builder(node_).initReference(), id);
}

void value_writer::input(object_id id) const {
  scope_.encoder->inputs().write(builder(node_).initInput(), id);
}

list_writer value_writer::list(std::size_t size) const {
  return {pack(builder(node_).initList(item_count(scope_, size, 1))), scope_};
}

list_writer value_writer::tuple(std::size_t size) const {
  return {pack(builder(node_).initTuple(item_count(scope_, size, 1))), scope_};
}

map_writer value_writer::map(std::size_t size) const {
  return map_writer{{pack(builder(node_).initMap(item_count(scope_, size, 2))), scope_}};
}

record_writer value_writer::record(std::size_t size) const {
  return record_writer{{pack(builder(node_).initRecord(item_count(scope_, size, 2))), scope_}};
}

value_writer list_writer::operator[](std::size_t index) const {
  auto items = detail::unpack<capnp::List<Value>::Builder>(items_);
  if (index >= items.size())
    throw error{invalid_request{
        {}, fmt::format("a codec wrote item {} of a container of {}", index, items.size())}};
  return {pack(items[static_cast<unsigned>(index)]), scope_};
}

value_encoder::value_encoder() {
  static_assert(sizeof(detail::encoder_state) <= sizeof storage_);
  state_ = new (storage_.data()) detail::encoder_state;
}

value_encoder::~value_encoder() {
  std::destroy_at(state_);
}

value_writer value_encoder::root() {
  return {pack(state_->root()), {.encoder = state_, .depth = 0, .copies = false}};
}

std::uint64_t value_encoder::size() const {
  return state_->size();
}

std::string value_encoder::flatten() const {
  std::string flat;
  flat.reserve(size());
  state_->for_each_piece([&](byte_span piece) {
    flat.append(reinterpret_cast<const char*>(piece.data()), piece.size());
  });
  return flat;
}

std::vector<byte_span> value_encoder::pieces() const {
  std::vector<byte_span> all;
  state_->for_each_piece([&](byte_span piece) { all.push_back(piece); });
  return all;
}

const std::vector<object_id>& value_encoder::inputs() const {
  return state_->inputs().in_order;
}

const std::vector<object_id>& value_encoder::references() const {
  return state_->references().in_order;
}

} // namespace roost
