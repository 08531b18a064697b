#pragma once

#include <roost/search_space.hpp>
#include <roost/seconds.hpp>

namespace roost::cli {

/// A value of a TOML file that knows where it stands. Whatever is asked of it in vain throws a
/// usage_error that names the file, the line and the key.
struct toml_value {
  enum class shape : std::uint8_t { single, list, table };

  std::string file{};
  std::size_t line = 0; ///< Zero for the whole file.
  std::string key{};    ///< For an item of a list, the list's.
  shape kind = shape::single;
  scalar held{};                   ///< A date or a time is held as text.
  std::vector<toml_value> items{}; ///< Of a list or a table, in the order of the file.

  [[noreturn]] void refuse(std::string_view why) const;

  [[nodiscard]] const std::vector<toml_value>& table() const;
  /// Refuses any other key, naming the nearest right one.
  void allow_only(const std::vector<std::string_view>& keys) const;
  /// Null if the table has no such key.
  [[nodiscard]] const toml_value* find(std::string_view name) const;
  /// `example` is a value, for the error that the key is missing.
  [[nodiscard]] const toml_value& require(std::string_view name, std::string_view example) const;

  [[nodiscard]] const std::vector<toml_value>& list() const;
  [[nodiscard]] const scalar& single() const;
  [[nodiscard]] std::string text() const;
  /// The index of its text among these.
  [[nodiscard]] std::size_t one_of(const std::vector<std::string_view>& words) const;
  [[nodiscard]] bool boolean() const;
  [[nodiscard]] double real() const;
  [[nodiscard]] std::int64_t integer(std::int64_t least, std::int64_t most) const;
  /// As on the command line: `"512MiB"`, `"1h30m"`.
  [[nodiscard]] std::uint64_t size() const;
  [[nodiscard]] seconds time() const;
};

/// The file's top table. Throws usage_error.
toml_value read_toml(const std::string& path);

} // namespace roost::cli
