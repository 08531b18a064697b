#pragma once

#include <roost/ids.hpp>

#include <array>
#include <bit>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <tuple>
#include <type_traits>
#include <utility>

namespace roost {

/// An ordered map for keys that are counted up: ids and plain numbers. Neighbours share a page, and
/// recent pages are found without a search, so its cost does not grow with its size. An entry keeps
/// its address until it is erased. Even a look-up updates a cache, so it is for one thread at a
/// time.
template <class Key, class Value>
class counter_map {
public:
  using value_type = std::pair<const Key, Value>;

private:
  static constexpr unsigned page_entries = 32;
  /// Large values are allocated separately, or one live entry would keep the memory of its whole
  /// page.
  static constexpr bool lies_in_page = sizeof(Value) <= 2 * sizeof(void*); // NOLINT(*-sizeof-*)

  struct page {
    std::uint32_t used = 0;
    std::array<
        std::conditional_t<lies_in_page, std::optional<value_type>, std::unique_ptr<value_type>>,
        page_entries>
        entries{};
  };
  using page_map = std::map<object_id, page>;

  template <class Entry, class Place>
  class walker {
  public:
    using value_type = counter_map::value_type;
    using difference_type = std::ptrdiff_t;

    walker() = default;
    explicit walker(Place place) : place_{place} {}

    Entry& operator*() const {
      // NOLINTNEXTLINE(bugprone-unchecked-optional-access): `used` says that it is there.
      return *place_->second.entries[std::countr_zero(place_->second.used & ~passed_)];
    }
    walker& operator++() {
      const auto left = place_->second.used & ~passed_;
      passed_ |= left & -left;
      if (passed_ == place_->second.used)
        *this = walker{std::next(place_)};
      return *this;
    }
    walker operator++(int) { return std::exchange(*this, ++walker{*this}); }
    bool operator==(const walker&) const = default;

  private:
    Place place_{};
    std::uint32_t passed_ = 0;
  };

public:
  counter_map() = default;
  counter_map(const counter_map&) = delete;
  counter_map& operator=(const counter_map&) = delete;

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }

  /// Adding or erasing an entry invalidates iterators.
  auto begin() { return walker<value_type, typename page_map::iterator>{pages_.begin()}; }
  auto end() { return walker<value_type, typename page_map::iterator>{pages_.end()}; }
  [[nodiscard]] auto begin() const {
    return walker<const value_type, typename page_map::const_iterator>{pages_.begin()};
  }
  [[nodiscard]] auto end() const {
    return walker<const value_type, typename page_map::const_iterator>{pages_.end()};
  }

  /// Null if there is none.
  Value* find(Key key) {
    auto* its = find_page(page_of(key));
    if (its == nullptr)
      return nullptr;
    auto& entry = its->entries[index_of(key)];
    return entry ? &entry->second : nullptr;
  }
  [[nodiscard]] const Value* find(Key key) const {
    return const_cast<counter_map*>(this)->find(key); // NOLINT(*-const-cast)
  }

  [[nodiscard]] const Value& at(Key key) const {
    if (const auto* found = find(key))
      return *found;
    throw std::out_of_range{"counter_map::at"};
  }

  /// Adds the entry if it is missing.
  Value& operator[](Key key) {
    auto* its = find_page(page_of(key));
    if (its == nullptr)
      its = &pages_[page_of(key)];
    auto& entry = its->entries[index_of(key)];
    if (!entry) {
      if constexpr (lies_in_page)
        entry.emplace(key, Value{});
      else
        entry =
            std::make_unique<value_type>(std::piecewise_construct, std::tuple{key}, std::tuple{});
      its->used |= 1U << index_of(key);
      ++size_;
    }
    return entry->second; // NOLINT(bugprone-unchecked-optional-access)
  }

  void erase(Key key) {
    auto* its = find_page(page_of(key));
    if (its == nullptr || !its->entries[index_of(key)])
      return;
    its->entries[index_of(key)].reset();
    its->used &= ~(1U << index_of(key));
    --size_;
    if (its->used == 0) {
      recent(page_of(key)) = {};
      pages_.erase(page_of(key));
    }
  }

private:
  static object_id as_id(object_id key) { return key; }
  static object_id as_id(std::uint64_t key) { return {0, key}; }
  static object_id page_of(Key key) {
    return {as_id(key).origin, as_id(key).number / page_entries};
  }
  static unsigned index_of(Key key) { return as_id(key).number % page_entries; }

  std::pair<object_id, page*>& recent(object_id number) {
    return recent_[(number.origin + number.number) % recent_.size()];
  }

  page* find_page(object_id number) {
    auto& known = recent(number);
    if (known.second == nullptr || known.first != number) {
      const auto found = pages_.find(number);
      if (found == pages_.end())
        return nullptr;
      known = {number, &found->second};
    }
    return known.second;
  }

  page_map pages_;
  std::array<std::pair<object_id, page*>, 256> recent_{};
  std::size_t size_ = 0;
};

} // namespace roost
