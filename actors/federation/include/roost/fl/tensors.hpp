#pragma once

#include <roost/tensor.hpp>

#include <initializer_list>
#include <map>
#include <memory>
#include <string>

namespace roost::fl {

/// A dense tensor of any element type. Copies share their elements until one is edited.
class array {
public:
  /// Keeps elements alive that the array did not allocate.
  class storage {
  public:
    virtual ~storage() = default;
    /// Copies elements out. A mapped file does so without making them resident.
    virtual void copy(const std::byte* from, std::span<std::byte> to) const;
  };

  array() = default;
  /// Filled with zeros.
  array(dtype element, tensor_shape axes);
  /// A view of aligned bytes. Throws `invalid_request` unless they fill the shape.
  array(dtype element, tensor_shape axes, std::span<const std::byte> contents,
        std::shared_ptr<const storage> owner);
  /// A copy.
  template <tensor_element T>
  array(const tensor<T>& from)
      : array{array{dtype_of<T>, from.shape(), std::as_bytes(from.values()), nullptr}.clone()} {}

  [[nodiscard]] dtype type() const { return type_; }
  [[nodiscard]] const tensor_shape& shape() const { return shape_; }
  [[nodiscard]] std::size_t size() const { return bytes_.size() / element_bytes(type_); }
  [[nodiscard]] std::span<const std::byte> bytes() const { return bytes_; }
  /// Takes a copy of its own first, if it has none.
  std::span<std::byte> edit_bytes();
  /// Fills `to` with the bytes from element `first` on.
  void copy_out(std::size_t first, std::span<std::byte> to) const;

  /// These throw `invalid_request` unless `T` is the element type.
  template <tensor_element T>
  [[nodiscard]] std::span<const T> values() const {
    require(dtype_of<T>);
    return {reinterpret_cast<const T*>(bytes_.data()), size()};
  }
  template <tensor_element T>
  std::span<T> edit() {
    require(dtype_of<T>);
    return {reinterpret_cast<T*>(edit_bytes().data()), size()};
  }

  /// Bit for bit.
  friend bool operator==(const array& left, const array& right);

private:
  [[nodiscard]] array clone() const;
  void require(dtype wanted) const;

  dtype type_ = dtype::float32;
  tensor_shape shape_{0};
  std::span<const std::byte> bytes_;
  std::shared_ptr<const storage> storage_;
  bool is_ours_ = false;
};

/// Arrays by name, in the order in which they were added.
class tensors {
public:
  using entry = std::pair<std::string, array>;

  tensors() = default;
  tensors(std::initializer_list<entry> entries);

  /// Adds an empty array if there is none of that name. Adding invalidates references.
  array& operator[](const std::string& name);
  /// Throws `invalid_request` if there is none.
  [[nodiscard]] const array& at(const std::string& name) const;
  [[nodiscard]] bool contains(const std::string& name) const { return index_.contains(name); }

  [[nodiscard]] auto begin() const { return entries_.begin(); }
  [[nodiscard]] auto end() const { return entries_.end(); }
  [[nodiscard]] std::size_t size() const { return entries_.size(); }
  [[nodiscard]] bool empty() const { return entries_.empty(); }

  friend bool operator==(const tensors&, const tensors&) = default;

private:
  std::vector<entry> entries_;
  std::map<std::string, std::size_t> index_;
};

/// Maps a safetensors file. Throws `invalid_request` if it is none, or `storage_failed`.
tensors load(const std::string& file);
/// Replaces the file in one step. Throws `storage_failed`.
void save(const std::string& file, const tensors& model);

} // namespace roost::fl
