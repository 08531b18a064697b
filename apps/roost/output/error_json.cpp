#include "apps/roost/output/error_json.hpp"

#include "apps/roost/text/json_writer.hpp"

#include <fmt/core.h>

#include <cmath>

namespace roost::cli {
namespace {

class field_writer final : public error_field_visitor {
public:
  explicit field_writer(json_writer& to) : to_{to} {}

  void text(std::string_view name, std::string_view value) override { to_.text(name, value); }
  void boolean(std::string_view name, bool value) override {
    to_.raw(name, value ? "true" : "false");
  }
  void integer(std::string_view name, std::int64_t value) override {
    to_.raw(name, std::to_string(value));
  }
  void unsigned_integer(std::string_view name, std::uint64_t value) override {
    to_.raw(name, std::to_string(value));
  }
  void real(std::string_view name, double value) override {
    to_.raw(name, std::isfinite(value) ? fmt::format("{}", value) : "null");
  }
  void begin_object(std::string_view name) override { to_.open(name, '{'); }
  void end_object() override { to_.close('}'); }
  void begin_list(std::string_view name) override { to_.open(name, '['); }
  void end_list() override { to_.close(']'); }

private:
  json_writer& to_;
};

} // namespace

std::string error_json(const error& failure) {
  std::string json;
  json_writer object{[&json](std::string_view piece) { json += piece; }};
  field_writer fields{object};
  failure.visit_fields(fields);
  object.finish();
  return json;
}

} // namespace roost::cli
