#pragma once

// All that differs for Roost between CAF 0.17 and CAF 1.x. The part under
// ROOST_WITH_CAF_IO is for Roost's own broker.

#include <caf/actor_system.hpp>
#include <caf/actor_system_config.hpp>
#include <caf/allowed_unsafe_message_type.hpp>
#include <caf/event_based_actor.hpp>
#include <caf/send.hpp>
#include <caf/typed_actor.hpp>

#ifdef ROOST_WITH_CAF_IO
#include <caf/io/broker.hpp>
#include <caf/io/middleman.hpp>
#include <caf/io/network/default_multiplexer.hpp>
#endif

#if CAF_MAJOR_VERSION >= 1
#include <caf/init_global_meta_objects.hpp>

/// Gives a type the id that it needs to be in a message, before `main` and so before any actor
/// system starts. Roost's ids are those from `caf::first_custom_type_id + 1000` to `+ 1009`.
#define ROOST_CAF_TYPE(number, type)                                                               \
  CAF_BEGIN_TYPE_ID_BLOCK(roost_##number, first_custom_type_id + 1000 + (number))                  \
  CAF_ADD_TYPE_ID(roost_##number, (type))                                                          \
  CAF_END_TYPE_ID_BLOCK(roost_##number)                                                            \
  namespace roost::detail {                                                                        \
  inline const bool has_caf_type_##number =                                                        \
      (caf::core::init_global_meta_objects(),                                                      \
       caf::init_global_meta_objects<caf::id_block::roost_##number>(), true);                      \
  }

namespace roost {
enum class caf_error_code : std::uint8_t { none, failure };

template <class Inspector>
bool inspect(Inspector& f, caf_error_code& x) {
  return f.apply([&] { return static_cast<std::uint8_t>(x); },
                 [&](std::uint8_t value) {
                   x = caf_error_code{value};
                   return true;
                 });
}
} // namespace roost

ROOST_CAF_TYPE(0, roost::caf_error_code)
CAF_ERROR_CODE_ENUM(roost::caf_error_code)

// CAF 1.x deprecates the calls that it shares with 0.17.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

namespace roost {

/// The category of a caf::error that holds a Roost error.
inline constexpr caf::type_id_t caf_category = caf::type_id_v<caf_error_code>;

namespace caf_versions {

template <class Request, class Response>
using server = caf::typed_actor<caf::result<Response>(Request)>;

inline caf::error make_error(caf::message context) {
  return {caf_error_code::failure, std::move(context)};
}

inline std::string render(const caf::error& failure) {
  return to_string(failure);
}

inline std::string render(const caf::message& content, std::size_t position) {
  std::string text;
  caf::detail::global_meta_object(content.type_at(position))
      .stringify(text, content.cdata().at(position));
  return text;
}

/// Inspects a type that has one field. In text it appears as `show()`.
template <class Inspector, class Show>
bool inspect_as(Inspector& f, std::string& field, Show show) {
  if constexpr (std::is_same_v<Inspector, caf::detail::stringification_inspector>) {
    f.append(show());
    return true;
  } else {
    return f.apply(field);
  }
}

/// Hands `take` each message that no handler matches. It has to answer a request itself.
template <class Take>
void take_other_messages(caf::scheduled_actor& self, Take take) {
  self.set_default_handler([take](caf::scheduled_actor*, caf::message& content) {
    take(content);
    return caf::skippable_result{caf::delegated<caf::message>{}};
  });
}

#ifdef ROOST_WITH_CAF_IO
inline void configure(caf::actor_system_config& config, std::size_t threads) {
  static const bool has_types = (caf::io::middleman::init_global_meta_objects(), true);
  static_cast<void>(has_types);
  config.set("caf.scheduler.policy", "sharing");
  config.set("caf.scheduler.max-threads", threads);
  config.set("caf.scheduler.max-throughput", 64);
  caf::put(config.content, "caf.middleman.max-consecutive-reads", 1); // `set` does not know it.
  config.set("caf.logger.file.verbosity", "quiet");
  config.set("caf.logger.console.verbosity", "quiet");
}

/// A multiplexer that runs only when it is polled. The middleman's has a thread of its own.
inline std::shared_ptr<caf::io::network::multiplexer>
polled_multiplexer(caf::actor_system& system) {
  return std::make_shared<caf::io::network::default_multiplexer>(system);
}
#endif

} // namespace caf_versions
} // namespace roost

#else

#define ROOST_CAF_TYPE(number, type)

#pragma GCC diagnostic push

namespace roost {

/// The category of a caf::error that holds a Roost error.
inline constexpr caf::atom_value caf_category = caf::atom("roost");

namespace caf_versions {

template <class Request, class Response>
using server = caf::typed_actor<typename caf::replies_to<Request>::template with<Response>>;

inline caf::error make_error(caf::message context) {
  return {1, caf_category, std::move(context)};
}

inline std::string render(const caf::error& failure) {
  return caf::actor_system_config::render(failure);
}

inline std::string render(const caf::message& content, std::size_t position) {
  return content.stringify(position);
}

/// For text, this version calls the type's `to_string`.
template <class Inspector, class Show>
typename Inspector::result_type inspect_as(Inspector& f, std::string& field, Show /*show*/) {
  return f(field);
}

template <class Take>
void take_other_messages(caf::scheduled_actor& self, Take take) {
  self.set_default_handler([take](caf::scheduled_actor*, caf::message_view& view) {
    take(view.move_content_to_message());
    return caf::result<caf::message>{caf::delegated<caf::message>{}};
  });
}

#ifdef ROOST_WITH_CAF_IO
inline void configure(caf::actor_system_config& config, std::size_t threads) {
  config.load<caf::io::middleman>();
  config.set("scheduler.policy", caf::atom("sharing"));
  config.set("scheduler.max-threads", threads);
  config.set("scheduler.max-throughput", 64);
  config.set("middleman.manual-multiplexing", true);
  config.set("middleman.attach-utility-actors", true);
  config.set("middleman.max-consecutive-reads", 1);
  config.set("middleman.workers", 0);
  config.set("logger.inline-output", true);
  config.set("logger.file-verbosity", caf::atom("quiet"));
  config.set("logger.console-verbosity", caf::atom("quiet"));
}

/// The system owns it.
inline std::shared_ptr<caf::io::network::multiplexer>
polled_multiplexer(caf::actor_system& system) {
  return {std::shared_ptr<void>{}, &system.middleman().backend()};
}
#endif

} // namespace caf_versions
} // namespace roost

#endif

namespace roost::caf_versions {

/// By default an unexpected error ends an actor.
inline void ignore_errors(caf::scheduled_actor& self) {
  self.set_error_handler([](caf::scheduled_actor*, caf::error&) {});
}

inline void drop_other_messages(caf::scheduled_actor& self) {
  self.set_default_handler(caf::drop);
}

template <class Handler>
void on_down(caf::scheduled_actor& self, Handler handler) {
  self.set_down_handler([handler](caf::scheduled_actor*, caf::down_msg& x) { handler(x.source); });
}

template <class Self, class Handle>
void monitor(Self& self, const Handle& other) {
  self.monitor(other);
}

template <class Self, class Handle>
void demonitor(Self& self, const Handle& other) {
  self.demonitor(other.address());
}

template <class Self, class Handle, class Content>
void send(Self& self, const Handle& to, const Content& content) {
  self.send(to, content);
}

template <class Content>
void send_anonymously(const caf::actor& to, const Content& content) {
  caf::anon_send(to, content);
}

} // namespace roost::caf_versions

#pragma GCC diagnostic pop
