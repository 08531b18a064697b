#include "runtime/recorded_command.hpp"

#include "runtime/executors.hpp"
#include "runtime/result_context.hpp"

#include <roost/command.hpp>

#include <fmt/core.h>

#include <array>
#include <charconv>

namespace roost {

namespace {

constexpr std::size_t head_bytes = recorded_bytes_max / 3;
constexpr std::size_t tail_bytes = recorded_bytes_max - head_bytes;
constexpr std::size_t quoted_bytes = 2 << 10;
constexpr std::string_view out_title = "bytes of standard output: ";
constexpr std::string_view err_title = "\nstandard error:\n";

class both_ends {
public:
  void append(std::string_view bytes) {
    kept_ += bytes;
    if (kept_.size() > recorded_bytes_max) {
      omitted_ += kept_.size() - recorded_bytes_max;
      kept_.erase(head_bytes, kept_.size() - recorded_bytes_max);
    }
  }

  [[nodiscard]] std::string text() const {
    if (omitted_ == 0)
      return kept_;
    return fmt::format("{}\n[roost: {} bytes are left out here; a detached command keeps the first "
                       "{} and the last {} of each stream]\n{}",
                       kept_.substr(0, head_bytes), omitted_, format_size(head_bytes),
                       format_size(tail_bytes), kept_.substr(head_bytes));
  }

private:
  std::string kept_;
  std::uint64_t omitted_ = 0;
};

/// The error with the text that it quotes of the command put through `change`.
error requoted(const error& failure, const std::function<void(std::string&)>& change) {
  if (const auto* exited = failure.get_if<task_failed>()) {
    auto copy = *exited;
    change(copy.traceback);
    return copy;
  }
  if (const auto* crashed = failure.get_if<worker_crashed>()) {
    auto copy = *crashed;
    change(copy.stderr_tail);
    return copy;
  }
  if (const auto* gang = failure.get_if<gang_failed>())
    return gang_failed{failure.context(), gang->rank, requoted(gang->cause, change)};
  return failure;
}

/// An error has one such text, which people also see in `roost status`.
std::string joined(const std::string& out, const std::string& err) {
  return fmt::format("{}{}\n{}{}{}", out_title, out.size(), out, err_title, err);
}

bool split(std::string_view text, recorded_outcome& into) {
  if (!text.starts_with(out_title))
    return false;
  text.remove_prefix(out_title.size());
  std::size_t size = 0;
  const auto* end = std::from_chars(text.data(), text.data() + text.size(), size).ptr;
  text.remove_prefix(std::min(text.size(), static_cast<std::size_t>(end - text.data()) + 1));
  if (size > text.size() || !text.substr(size).starts_with(err_title))
    return false;
  into.out = text.substr(0, size);
  into.err = text.substr(size + err_title.size());
  return true;
}

/// The value of a command is its two streams; that of a gang, a list of its members' values.
void add_output(value_reader from, recorded_outcome& to) {
  if (from.kind() == value_kind::list) {
    const auto items = from.list();
    for (std::size_t rank = 0; rank < items.size(); ++rank)
      add_output(items[rank], to);
  } else {
    to.out += from.tuple(2)[0].text();
    to.err += from.tuple(2)[1].text();
  }
}

} // namespace

void run_recorded_command(value_reader arguments,
                          const std::function<void(value_encoder&)>& finish) {
  std::array<both_ends, 2> streams;
  try {
    run_command(read_value<command>(arguments), {.on_output = [&](bool is_stderr, auto bytes) {
                  streams[is_stderr ? 1 : 0].append(bytes);
                }});
  } catch (const error& failure) {
    throw requoted(failure,
                   [&](std::string& text) { text = joined(streams[0].text(), streams[1].text()); });
  }
  value_encoder result;
  const auto items = result.root().copying().tuple(streams.size());
  for (std::size_t i = 0; i < streams.size(); ++i)
    items[i].bytes(std::as_bytes(std::span<const char>{streams[i].text()}));
  finish(result);
}

recorded_outcome outcome_of_recorded(const any_future& task) {
  recorded_outcome outcome;
  if (const auto failure = task.error()) {
    if (failure.is<scheduler_lost>())
      throw error{failure};
    outcome.failure = requoted(failure, [&](std::string& text) {
      if (!split(text, outcome))
        return;
      const auto tail = std::min(outcome.err.size(), failure.is<task_failed>() ? 0 : quoted_bytes);
      text = outcome.err.substr(outcome.err.size() - tail);
    });
    return outcome;
  }
  auto& session = task.state()->session();
  const auto value = session.open(task.state(), {});
  result_context context{session, task.state()->outcome().references};
  value_decoder decoder{value.bytes(), &context};
  add_output(decoder.root(), outcome);
  return outcome;
}

} // namespace roost
