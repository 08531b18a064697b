#include "actors/federation/errors.hpp"

#include <roost/fl/app.hpp>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include <sys/mman.h>

namespace roost::fl {

namespace {

constexpr std::size_t huge_page_bytes = 2 << 20;

class heap_storage final : public array::storage {
public:
  explicit heap_storage(std::size_t size)
      : bytes{static_cast<std::byte*>(std::calloc(std::max<std::size_t>(size, 1), 1))} {
    if (bytes == nullptr)
      throw std::bad_alloc{};
    // Faulting a large tensor in by small pages costs more than summing it.
    const auto skipped = -reinterpret_cast<std::uintptr_t>(bytes) % huge_page_bytes;
    if (size >= skipped + huge_page_bytes)
      ::madvise(bytes + skipped, (size - skipped) / huge_page_bytes * huge_page_bytes,
                MADV_HUGEPAGE);
  }
  heap_storage(const heap_storage&) = delete;
  heap_storage& operator=(const heap_storage&) = delete;
  ~heap_storage() override { std::free(bytes); }

  std::byte* bytes;
};

std::size_t bytes_for(dtype type, const tensor_shape& shape) {
  std::size_t bytes = 0;
  if (__builtin_mul_overflow(detail::element_count(shape), element_bytes(type), &bytes))
    refuse("a tensor's shape is too large");
  return bytes;
}

const setting& setting_of(const context& from, const std::string& name) {
  for (const auto* each : {&from.parameters, &from.config})
    if (const auto found = each->find(name); found != each->end())
      return found->second;
  refuse("'{}' is neither a parameter of the node nor in the round's configuration", name);
}

} // namespace

void array::storage::copy(const std::byte* from, std::span<std::byte> to) const {
  std::copy_n(from, to.size(), to.data());
}

array::array(dtype element, tensor_shape axes)
    : type_{element}, shape_{std::move(axes)}, is_ours_{true} {
  const auto size = bytes_for(type_, shape_);
  auto made = std::make_shared<heap_storage>(size);
  bytes_ = {made->bytes, size};
  storage_ = std::move(made);
}

array::array(dtype element, tensor_shape axes, std::span<const std::byte> contents,
             std::shared_ptr<const storage> owner)
    : type_{element}, shape_{std::move(axes)}, bytes_{contents}, storage_{std::move(owner)} {
  if (const auto wanted = bytes_for(type_, shape_); wanted != bytes_.size())
    refuse("a tensor of that shape and of {} has {} bytes, not {}", to_string(type_), wanted,
           bytes_.size());
  if (reinterpret_cast<std::uintptr_t>(bytes_.data()) % element_bytes(type_) != 0)
    *this = clone();
}

array array::clone() const {
  array made{type_, shape_};
  copy_out(0, {const_cast<std::byte*>(made.bytes_.data()), made.bytes_.size()});
  return made;
}

std::span<std::byte> array::edit_bytes() {
  if (!is_ours_ || storage_.use_count() > 1)
    *this = clone();
  return {const_cast<std::byte*>(bytes_.data()), bytes_.size()};
}

void array::copy_out(std::size_t first, std::span<std::byte> to) const {
  if (first > size() || to.size() > (size() - first) * element_bytes(type_))
    refuse("{} bytes from element {} on lie outside a tensor of {} elements", to.size(), first,
           size());
  const auto* from = bytes_.data() + first * element_bytes(type_);
  if (storage_)
    storage_->copy(from, to);
  else
    storage{}.copy(from, to);
}

void array::require(dtype wanted) const {
  if (wanted != type_)
    refuse("the tensor holds {}, not {}", to_string(type_), to_string(wanted));
}

bool operator==(const array& left, const array& right) {
  return left.type_ == right.type_ && left.shape_ == right.shape_ &&
         (left.bytes_.empty() ||
          std::memcmp(left.bytes_.data(), right.bytes_.data(), left.bytes_.size()) == 0);
}

tensors::tensors(std::initializer_list<entry> entries) {
  for (const auto& [name, values] : entries)
    (*this)[name] = values;
}

array& tensors::operator[](const std::string& name) {
  const auto [place, added] = index_.try_emplace(name, entries_.size());
  if (added)
    entries_.emplace_back(name, array{});
  return entries_[place->second].second;
}

const array& tensors::at(const std::string& name) const {
  const auto found = index_.find(name);
  if (found == index_.end())
    refuse("there is no tensor '{}'", name);
  return entries_[found->second].second;
}

double context::number(const std::string& name) const {
  const auto& found = setting_of(*this, name);
  if (const auto* real = std::get_if<double>(&found))
    return *real;
  if (const auto* integer = std::get_if<std::int64_t>(&found))
    return static_cast<double>(*integer);
  refuse("the setting '{}' is not a number", name);
}

std::string context::text(const std::string& name) const {
  if (const auto* found = std::get_if<std::string>(&setting_of(*this, name)))
    return *found;
  refuse("the setting '{}' is not text", name);
}

} // namespace roost::fl
