#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

struct sqlite3;
struct sqlite3_stmt;

namespace roost::study {

struct blob {
  std::string_view bytes{};
};
using sql_value = std::variant<std::optional<double>, std::int64_t, std::string_view, blob>;

/// The rows of one statement.
class rows {
public:
  rows(class database& owner, sqlite3_stmt* statement) : owner_{owner}, statement_{statement} {}
  rows(const rows&) = delete;
  rows& operator=(const rows&) = delete;
  ~rows();

  bool next();
  [[nodiscard]] std::optional<double> real(int column) const;
  [[nodiscard]] std::uint64_t count(int column) const;
  /// The bytes of a text or a blob. They are valid until the next row.
  [[nodiscard]] std::string_view bytes(int column) const;

private:
  database& owner_;
  sqlite3_stmt* statement_;
};

/// A connection to SQLite. Every failure throws `storage_failed`, naming the file.
class database {
public:
  /// The file must exist. Without a path, it is in memory.
  explicit database(const std::string& path);

  /// Prepared statements are cached by the address of `sql`, so it must be a literal.
  rows query(const char* sql, std::initializer_list<sql_value> values = {});
  void run(const char* sql, std::initializer_list<sql_value> values = {});
  void run_script(const char* sql);
  /// Runs an optional statement: it does not wait for a lock, and ignores a failure.
  void attempt(const char* sql) noexcept;
  [[noreturn]] void fail(std::string_view why) const;

private:
  friend class rows;
  void check(int status) const;
  sqlite3_stmt* bind(const char* sql, std::initializer_list<sql_value> values, bool copy);

  std::string path_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection_;
  std::map<const char*, std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>> statements_;
};

} // namespace roost::study
