#include "actors/study/database.hpp"

#include <roost/error.hpp>

#include <fmt/format.h>
#include <sqlite3.h>

#include <filesystem>

namespace roost::study {

rows::~rows() {
  sqlite3_reset(statement_);
  sqlite3_clear_bindings(statement_);
}

bool rows::next() {
  const int status = sqlite3_step(statement_);
  if (status != SQLITE_ROW && status != SQLITE_DONE)
    owner_.check(status);
  return status == SQLITE_ROW;
}

std::optional<double> rows::real(int column) const {
  if (sqlite3_column_type(statement_, column) == SQLITE_NULL)
    return std::nullopt;
  return sqlite3_column_double(statement_, column);
}

std::uint64_t rows::count(int column) const {
  return static_cast<std::uint64_t>(sqlite3_column_int64(statement_, column));
}

std::string_view rows::bytes(int column) const {
  const auto* data = static_cast<const char*>(sqlite3_column_blob(statement_, column));
  return {data, static_cast<std::size_t>(sqlite3_column_bytes(statement_, column))};
}

database::database(const std::string& path) : path_{path}, connection_{nullptr, sqlite3_close} {
  constexpr int busy_milliseconds_max = 60'000;
  // Absolute, so that SQLite takes no file's name for a URI or for ":memory:".
  const auto name = path.empty() ? ":memory:" : std::filesystem::absolute(path).string();
  sqlite3* opened = nullptr;
  const int status = sqlite3_open_v2(name.c_str(), &opened, SQLITE_OPEN_READWRITE, nullptr);
  connection_.reset(opened);
  check(status);
  sqlite3_busy_timeout(opened, busy_milliseconds_max);
}

sqlite3_stmt* database::bind(const char* sql, std::initializer_list<sql_value> values, bool copy) {
  auto known = statements_.find(sql);
  if (known == statements_.end()) {
    sqlite3_stmt* prepared = nullptr;
    check(sqlite3_prepare_v2(connection_.get(), sql, -1, &prepared, nullptr));
    known = statements_.try_emplace(sql, prepared, sqlite3_finalize).first;
  }
  auto* statement = known->second.get();
  const auto lifetime = copy ? SQLITE_TRANSIENT : SQLITE_STATIC;
  const auto data_of = [](std::string_view x) { return x.empty() ? "" : x.data(); };
  int index = 0;
  for (const auto& each : values) {
    ++index;
    if (const auto* whole = std::get_if<std::int64_t>(&each))
      check(sqlite3_bind_int64(statement, index, *whole));
    else if (const auto* text = std::get_if<std::string_view>(&each))
      check(sqlite3_bind_text64(statement, index, data_of(*text), text->size(), lifetime,
                                SQLITE_UTF8));
    else if (const auto* raw = std::get_if<blob>(&each))
      check(
          sqlite3_bind_blob64(statement, index, data_of(raw->bytes), raw->bytes.size(), lifetime));
    else if (const auto real = std::get<std::optional<double>>(each))
      check(sqlite3_bind_double(statement, index, *real));
  }
  return statement;
}

rows database::query(const char* sql, std::initializer_list<sql_value> values) {
  return {*this, bind(sql, values, true)};
}

void database::run(const char* sql, std::initializer_list<sql_value> values) {
  rows{*this, bind(sql, values, false)}.next();
}

void database::run_script(const char* sql) {
  check(sqlite3_exec(connection_.get(), sql, nullptr, nullptr, nullptr));
}

void database::attempt(const char* sql) noexcept {
  sqlite3_busy_timeout(connection_.get(), 0);
  sqlite3_exec(connection_.get(), sql, nullptr, nullptr, nullptr);
}

void database::check(int status) const {
  if (status != SQLITE_OK)
    fail(sqlite3_errmsg(connection_.get()));
}

void database::fail(std::string_view why) const {
  throw error{storage_failed{{}, fmt::format("the study's record '{}': {}", path_, why)}};
}

} // namespace roost::study
