#include <roost/error.hpp>

#include "messages/values/error.capnp.h"
#include "messages/values/error_state.hpp"

#include <capnp/dynamic.h>
#include <capnp/message.h>
#include <capnp/serialize.h>
#include <kj/debug.h>

#include <algorithm>
#include <cstring>

namespace roost {
namespace {

using capnp::DynamicList;
using capnp::DynamicStruct;
using detail::error_state;

constexpr std::size_t text_bytes_max = std::size_t{16} << 20;

std::string camel_case(std::string_view snake) {
  std::string camel;
  for (std::size_t i = 0; i < snake.size(); ++i)
    camel += snake[i] == '_' ? static_cast<char>(snake[++i] - 'a' + 'A') : snake[i];
  return camel;
}

capnp::Data::Reader to_data(std::string_view text) {
  return {reinterpret_cast<const kj::byte*>(text.data()), std::min(text.size(), text_bytes_max)};
}

std::string to_text(capnp::Data::Reader data) {
  return {data.asChars().begin(), data.size()};
}

void write_error(schema::Error::Builder to, const error& failure);
error read_error(schema::Error::Reader from);

template <class T>
void write_fields(DynamicStruct::Builder to, const T& record);
template <class T>
void read_fields(DynamicStruct::Reader from, T& record);

template <class T>
void write_field(DynamicStruct::Builder to, kj::StringPtr name, const T& value) {
  if constexpr (std::is_arithmetic_v<T>) {
    to.set(name, value);
  } else if constexpr (std::same_as<T, std::string>) {
    to.set(name, to_data(value));
  } else if constexpr (std::same_as<T, exception_object>) {
    to.set(name, to_data(value.bytes));
  } else if constexpr (std::same_as<T, seconds>) {
    to.set(name, value.count());
  } else if constexpr (std::same_as<T, std::optional<int>>) {
    if (value)
      to.init(name).as<schema::OptionalInt>().setValue(*value);
  } else if constexpr (std::same_as<T, error>) {
    if (value)
      write_error(to.init(name).as<schema::Error>(), value);
  } else {
    DynamicList::Builder list =
        to.init(name, static_cast<unsigned>(value.size())).as<DynamicList>();
    for (unsigned i = 0; i < list.size(); ++i) {
      if constexpr (std::same_as<typename T::value_type, std::string>)
        list.set(i, to_data(value[i]));
      else
        write_fields(list[i].as<DynamicStruct>(), value[i]);
    }
  }
}

template <class T>
void read_field(capnp::DynamicValue::Reader from, T& value) {
  if constexpr (std::is_arithmetic_v<T>) {
    value = from.as<T>();
  } else if constexpr (std::same_as<T, std::string>) {
    value = to_text(from.as<capnp::Data>());
  } else if constexpr (std::same_as<T, exception_object>) {
    read_field(from, value.bytes);
  } else if constexpr (std::same_as<T, seconds>) {
    value = seconds{from.as<double>()};
  } else if constexpr (std::same_as<T, std::optional<int>>) {
    value = from.as<schema::OptionalInt>().getValue();
  } else if constexpr (std::same_as<T, error>) {
    value = read_error(from.as<schema::Error>());
  } else if constexpr (std::ranges::range<T>) {
    for (auto item : from.as<DynamicList>())
      read_field(item, value.emplace_back());
  } else {
    read_fields(from.as<DynamicStruct>(), value);
  }
}

template <class T>
void write_fields(DynamicStruct::Builder to, const T& record) {
  T::fields([&](const char* name, auto field) {
    write_field(to, camel_case(name).c_str(), record.*field);
  });
}

template <class T>
void read_fields(DynamicStruct::Reader from, T& record) {
  T::fields([&](const char* name, auto field) {
    const auto slot = from.getSchema().getFieldByName(camel_case(name).c_str());
    if (from.has(slot))
      read_field(from.get(slot), record.*field);
  });
}

void write_error(schema::Error::Builder to, const error& failure) {
  const auto& state = *error_state::of(failure);
  const auto& whom = failure.context();
  to.setKind(to_data(failure.kind()));
  to.setMessage(to_data(state.message));
  to.setTaskOrigin(whom.task.origin);
  to.setTaskNumber(whom.task.number);
  to.setFunction(to_data(whom.function));
  to.setWorker(to_data(whom.worker));
  to.setHost(to_data(whom.host));
  to.setAttempts(whom.attempts);
  std::visit(
      [&]<class E>(const E& details) {
        if constexpr (error_kind<E>) {
          DynamicStruct::Builder whole = to;
          write_fields(whole.init(camel_case(E::kind).c_str()).template as<DynamicStruct>(),
                       details);
        }
      },
      state.details);
}

/// Journals and records of version 1 have the object in the traceback, after a NUL byte.
void split_off_object(task_failed& thrown) {
  if (const auto end = thrown.traceback.find('\0'); end != std::string::npos) {
    thrown.object.bytes = thrown.traceback.substr(end + 1);
    thrown.traceback.resize(end);
  }
}

error read_error(schema::Error::Reader from) {
  const error_context whom{.task = {from.getTaskOrigin(), from.getTaskNumber()},
                           .function = to_text(from.getFunction()),
                           .worker = to_text(from.getWorker()),
                           .host = to_text(from.getHost()),
                           .attempts = from.getAttempts()};
  const auto kind = to_text(from.getKind());
  KJ_REQUIRE(!kind.empty(), "it has no kind");

  detail::error_details details = detail::unknown_error{whom, kind, to_text(from.getMessage())};
  if (!from.isUnknown()) {
    detail::with_kind(error_kinds{}, kind, [&]<class E>(std::type_identity<E>) {
      const DynamicStruct::Reader whole = from;
      read_fields(whole.get(camel_case(E::kind).c_str()).template as<DynamicStruct>(),
                  details.emplace<E>(E{whom}));
    });
  }
  if (auto* thrown = std::get_if<task_failed>(&details);
      thrown != nullptr && !from.getTaskFailed().hasObject())
    split_off_object(*thrown);
  return error_state::make(std::move(details));
}

} // namespace

std::string encode_error(const error& failure) {
  if (!failure)
    return {};
  capnp::MallocMessageBuilder message{128};
  write_error(message.initRoot<schema::Error>(), failure);
  const auto words = capnp::messageToFlatArray(message);
  return {words.asChars().begin(), words.asChars().size()};
}

error decode_error(std::string_view bytes) {
  if (bytes.empty())
    return {};
  try {
    KJ_REQUIRE(bytes.size() % sizeof(capnp::word) == 0, "it is cut short");
    auto words = kj::heapArray<capnp::word>(bytes.size() / sizeof(capnp::word));
    std::memcpy(words.asBytes().begin(), bytes.data(), bytes.size());
    // Each part is read once, so more reading than that means pointers that share a target.
    const capnp::ReaderOptions limits{.traversalLimitInWords = 2 * words.size(),
                                      .nestingLimit = error::chain_length_max + 4};
    capnp::FlatArrayMessageReader message{words, limits};
    return read_error(message.getRoot<schema::Error>());
  } catch (const kj::Exception& problem) {
    return serialization_failed{{},
                                "an error from another process",
                                "an encoded error",
                                std::to_string(bytes.size()) + " malformed bytes (" +
                                    problem.getDescription().cStr() + ")"};
  }
}

} // namespace roost
