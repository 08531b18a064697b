#pragma once

#include <roost/search_space.hpp>

#include <stdexcept>

namespace roost::formats {

/// What is wrong with a TOML file. Whoever opened the file catches this, and adds its name.
struct toml_error : std::runtime_error {
  toml_error(std::size_t at_line, const std::string& why)
      : runtime_error{why}, line{at_line}, reason{why} {}

  std::size_t line;   ///< Zero for the whole file.
  std::string reason; ///< Unlike `what()`, it does not end at a NUL in a quoted key.
};

/// A value of a TOML file, with its key and line. Asking it for a type that it does not have
/// throws a toml_error that says what to write.
struct toml_value {
  enum class shape : std::uint8_t { single, list, table };

  std::size_t line = 0; ///< Zero for the file's top table.
  std::string key{};    ///< An item of a list has the list's key.
  shape kind = shape::single;
  scalar held{};                   ///< A date or a time of day is held as text.
  bool is_date = false;            ///< With or without a time of day.
  std::vector<toml_value> items{}; ///< Those of a list or a table, in the order of the file.

  /// Throws a toml_error at this value's line.
  [[noreturn]] void refuse(const std::string& why) const;

  [[nodiscard]] const std::vector<toml_value>& table() const;
  /// Null if the table has no such key.
  [[nodiscard]] const toml_value* find(std::string_view name) const;
  /// If the key is missing, the error shows `example` as a value for it.
  [[nodiscard]] const toml_value& require(std::string_view name, std::string_view example) const;

  [[nodiscard]] const std::vector<toml_value>& list() const;
  [[nodiscard]] const scalar& single() const;
  [[nodiscard]] std::string text() const;
  /// The text of a size or a time, which may also be a bare number. `wanted` describes it.
  [[nodiscard]] std::string quantity(std::string_view wanted) const;
  [[nodiscard]] bool boolean() const;
  [[nodiscard]] double real() const;
  [[nodiscard]] std::int64_t integer(std::int64_t least, std::int64_t most) const;
};

/// The top table of a document. Throws toml_error, with the parser's description of the mistake.
toml_value parse_toml(std::string_view text);

} // namespace roost::formats
