#pragma once

// ROOST_FIELDS and the codec of the structs that it describes. Include <roost/codec.hpp>.

#include <roost/codec_traits.hpp>

#include <optional>
#include <string>
#include <string_view>
#include <tuple>

/// Makes argument-dependent lookup search the global namespace too, where ROOST_FIELDS can then
/// describe a struct of another library.
struct roost_global_namespace;

namespace roost {
namespace detail {

template <class T, class = ::roost_global_namespace>
struct fields_of {};

template <class Owner, class Member>
struct field {
  using type = Member;
  std::string_view name;
  Member Owner::* member;
};

template <class Owner, class Member>
field(const char*, Member Owner::*) -> field<Owner, Member>;

template <class T>
concept has_fields = requires { roost_fields(fields_of<T>{}); };

template <class... Fields>
codec_of_parts<typename Fields::type...> codec_of_fields(const std::tuple<Fields...>&);

template <class T>
inline constexpr bool is_optional = false;
template <class T>
inline constexpr bool is_optional<std::optional<T>> = true;

} // namespace detail

/// Fields are read by name. Unknown ones are skipped, and only a std::optional may be missing.
template <detail::has_fields T>
struct codec<T>
    : decltype(detail::codec_of_fields(roost_fields(detail::fields_of<T>{}))){
          static void write(value_writer to, const T& value){std::apply(
              [&](const auto&... each) {
                [[maybe_unused]] const auto record = to.record(sizeof...(each));
                [[maybe_unused]] std::size_t index = 0;
                (write_value(record.field(index++, each.name), value.*each.member), ...);
              },
              roost_fields(detail::fields_of<T>{}));
} // namespace roost

static T read(value_reader from) {
  static_assert(std::is_default_constructible_v<T>,
                "Roost reads a struct by filling in a default-constructed one.");
  T value{};
  std::apply(
      [&](const auto&... each) {
        [[maybe_unused]] const auto record = from.record();
        [[maybe_unused]] std::size_t index = 0;
        (read_field(from, record.find(each.name, index++), each.name, value.*each.member), ...);
      },
      roost_fields(detail::fields_of<T>{}));
  return value;
}

private:
template <class Member>
static void read_field(const value_reader& record, const std::optional<value_reader>& found,
                       std::string_view name, Member& member) {
  if (found)
    member = read_value<Member>(*found);
  else if (!detail::is_optional<Member>)
    record.mismatch("a record with the field \"" + std::string{name} + '"', "one without it");
}
}
;

} // namespace roost

// Each scan of the arguments turns one more name into a field; these make more than 64 scans.
#define ROOST_DETAIL_SCAN_4(...)                                                                   \
  ROOST_DETAIL_SCAN(ROOST_DETAIL_SCAN(ROOST_DETAIL_SCAN(ROOST_DETAIL_SCAN(__VA_ARGS__))))
#define ROOST_DETAIL_SCAN_16(...)                                                                  \
  ROOST_DETAIL_SCAN_4(ROOST_DETAIL_SCAN_4(ROOST_DETAIL_SCAN_4(ROOST_DETAIL_SCAN_4(__VA_ARGS__))))
#define ROOST_DETAIL_SCAN_64(...)                                                                  \
  ROOST_DETAIL_SCAN_16(                                                                            \
      ROOST_DETAIL_SCAN_16(ROOST_DETAIL_SCAN_16(ROOST_DETAIL_SCAN_16(__VA_ARGS__))))
#define ROOST_DETAIL_SCAN(...) __VA_ARGS__
#define ROOST_DETAIL_CALL ()
#define ROOST_DETAIL_NEXT() ROOST_DETAIL_FIELDS
#define ROOST_DETAIL_FIELDS(type, name, ...)                                                       \
  ::roost::detail::field{#name, &type::name} __VA_OPT__(                                           \
      , ROOST_DETAIL_NEXT ROOST_DETAIL_CALL(type, __VA_ARGS__))

/// Lets a struct be sent, as a record of up to 64 public fields. Use it after the struct, in the
/// struct's own namespace or the global one.
#define ROOST_FIELDS(type, ...)                                                                    \
  [[maybe_unused]] constexpr auto roost_fields(::roost::detail::fields_of<type>) {                 \
    return ::std::make_tuple(                                                                      \
        __VA_OPT__(ROOST_DETAIL_SCAN_64(ROOST_DETAIL_FIELDS(type, __VA_ARGS__))));                 \
  }                                                                                                \
  static_assert(::roost::detail::has_fields<type>,                                                 \
                "Put ROOST_FIELDS in the namespace of its struct, or in the global one.")
