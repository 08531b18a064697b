#include <roost/error.hpp>

#include "messages/values/error_state.hpp"

#include <algorithm>
#include <ostream>
#include <utility>

namespace roost {
namespace {

using detail::error_state;

template <class Details>
auto* cause_in(Details& details) {
  using pointer = std::conditional_t<std::is_const_v<Details>, const error*, error*>;
  return std::visit(
      [](auto& each) -> pointer {
        if constexpr (requires { each.cause; })
          return each.cause ? &each.cause : nullptr;
        else
          return nullptr;
      },
      details);
}

template <class T>
concept described = requires { T::fields([](const char*, auto) {}); };

template <class T>
bool same(const T& left, const T& right) {
  if constexpr (described<T>) {
    bool equal = true;
    T::fields([&](const char*, auto field) { equal = equal && same(left.*field, right.*field); });
    return equal;
  } else if constexpr (std::ranges::range<T>) {
    return std::ranges::equal(left, right, same<typename T::value_type>);
  } else {
    return left == right;
  }
}

/// Hands a field of any type to a visitor.
struct field_shower {
  error_field_visitor& to;

  void show(const char* name, const std::string& value) { to.text(name, value); }
  void show(const char* /*name*/, const exception_object& /*object*/) {}
  void show(const char* name, bool value) { to.boolean(name, value); }
  void show(const char* name, std::uint32_t value) { to.unsigned_integer(name, value); }
  void show(const char* name, std::uint64_t value) { to.unsigned_integer(name, value); }
  void show(const char* name, seconds value) { to.real(name, value.count()); }
  void show(const char* name, std::optional<int> value) {
    if (value)
      to.integer(name, *value);
  }
  void show(const char* name, const error& cause) {
    if (!cause)
      return;
    to.begin_object(name);
    cause.visit_fields(to);
    to.end_object();
  }
  template <class T>
  void show(const char* name, const std::vector<T>& items) {
    to.begin_list(name);
    for (const auto& item : items)
      show("", item);
    to.end_list();
  }
  void show(const char* name, const described auto& record) {
    to.begin_object(name);
    show_fields(record);
    to.end_object();
  }
  template <class T>
  void show_fields(const T& record) {
    T::fields([&](const char* name, auto field) { show(name, record.*field); });
  }
};

} // namespace

error detail::error_state::make(error_details details) {
  auto state = std::make_shared<error_state>();
  if (error* cause = cause_in(details)) {
    if (of(*cause)->chain_length >= error::chain_length_max)
      *cause = cause->root_cause();
    state->chain_length = of(*cause)->chain_length + 1;
  }
  state->message = std::visit([](const auto& each) { return each.message(); }, details);
  state->details = std::move(details);
  error made;
  made.state_ = std::move(state);
  return made;
}

error::error(std::string_view kind_name, const error_context& details) {
  detail::with_kind(error_kinds{}, kind_name, [&]<class E>(std::type_identity<E>) {
    *this = error_state::make(static_cast<const E&>(details));
  });
}

std::string_view error::kind() const noexcept {
  if (!state_)
    return "";
  return std::visit([](const auto& each) -> std::string_view { return each.kind; },
                    state_->details);
}

bool error::holds(std::string_view kind_name) const noexcept {
  return state_ && !std::holds_alternative<detail::unknown_error>(state_->details) &&
         kind() == kind_name;
}

std::string_view error::message_view() const noexcept {
  return state_ ? std::string_view{state_->message} : "no error";
}

const error_context& error::context() const noexcept {
  static const error_context none;
  if (!state_)
    return none;
  return std::visit([](const auto& each) -> const error_context& { return each; }, state_->details);
}

error error::with_context(error_context replacement) const {
  if (!state_)
    return {};
  auto details = state_->details;
  std::visit([&](error_context& own) { own = std::move(replacement); }, details);
  return error_state::make(std::move(details));
}

error error::root_cause() const {
  const error* cause = state_ ? cause_in(state_->details) : nullptr;
  return cause ? cause->root_cause() : *this;
}

void error::visit_fields(error_field_visitor& visitor) const {
  if (!state_)
    return;
  visitor.text("kind", kind());
  visitor.text("message", state_->message);
  std::visit([&](const auto& each) { field_shower{visitor}.show_fields(each); }, state_->details);

  const auto& whom = context();
  if (whom.task)
    visitor.text("task", to_string(whom.task));
  if (!whom.function.empty())
    visitor.text("function", whom.function);
  if (!whom.worker.empty())
    visitor.text("worker", whom.worker);
  if (!whom.host.empty())
    visitor.text("host", whom.host);
  if (whom.attempts != 0)
    visitor.unsigned_integer("attempts", whom.attempts);
}

bool operator==(const error& left, const error& right) {
  if (left.state_ == right.state_)
    return true;
  if (!left || !right || left.kind() != right.kind() || left.context() != right.context() ||
      left.state_->message != right.state_->message)
    return false;
  return std::visit(
      [&]<class E>(const E& ours) {
        const auto* theirs = std::get_if<E>(&right.state_->details);
        return theirs && same(ours, *theirs);
      },
      left.state_->details);
}

std::ostream& operator<<(std::ostream& out, const error& failure) {
  if (failure)
    out << failure.kind() << ": ";
  return out << failure.message_view();
}

} // namespace roost
