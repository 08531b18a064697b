#include "actors/formats/error_json.hpp"

#include "actors/formats/json_writer.hpp"

namespace roost::formats {
namespace {

class field_writer final : public error_field_visitor {
public:
  explicit field_writer(json_writer& to) : to_{to} {}

  void text(std::string_view name, std::string_view value) override { to_.text(name, value); }
  void boolean(std::string_view name, bool value) override { to_.boolean(name, value); }
  void integer(std::string_view name, std::int64_t value) override { to_.integer(name, value); }
  void unsigned_integer(std::string_view name, std::uint64_t x) override { to_.integer(name, x); }
  void real(std::string_view name, double value) override { to_.real(name, value); }
  void begin_object(std::string_view name) override { to_.open(name, '{'); }
  void end_object() override { to_.close('}'); }
  void begin_list(std::string_view name) override { to_.open(name, '['); }
  void end_list() override { to_.close(']'); }

private:
  json_writer& to_;
};

} // namespace

std::string error_json(const error& failure) {
  if (!failure)
    return "null";
  return json_object([&](json_writer& object) {
    field_writer fields{object};
    failure.visit_fields(fields);
  });
}

} // namespace roost::formats
