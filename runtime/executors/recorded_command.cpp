#include "runtime/executors/recorded_command.hpp"

#include "actors/worker/tasks/stop_notice.hpp"
#include "runtime/executors/executors.hpp"
#include "runtime/executors/job_requests.hpp"
#include "runtime/tasks/result_context.hpp"

#include <roost/command.hpp>

#include <fmt/format.h>

#include <array>
#include <charconv>

namespace roost {

namespace {

/// Output up to this size is kept in the outcome, where it costs the scheduler no more memory than
/// the rest of its task does.
constexpr std::size_t short_bytes_max = 512;
/// After sending this much, a worker waits for the scheduler's disk. Each message counts
/// `message_bytes` more than its content.
constexpr std::uint64_t window_bytes = 2 << 20;
constexpr std::uint64_t message_bytes = 512;
constexpr std::size_t quoted_bytes = 2 << 10;
constexpr std::string_view out_title = "bytes of standard output: ";
constexpr std::string_view err_title = "\nstandard error:\n";
constexpr std::string_view sizes_title = "bytes of standard output and error: ";

/// What a command printed to one stream: the bytes themselves, or how many the scheduler's disk
/// has, or `uncounted` if the command was killed.
struct uncounted {};
using recorded_stream = std::variant<uncounted, std::uint64_t, std::string>;
using recorded_streams = std::array<recorded_stream, 2>;

/// A copy of the error, with `change` applied to the command's output that it quotes.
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

/// Packs both streams, or their sizes, into the one text that an error has. People also see it in
/// `roost status`.
std::string joined(const recorded_streams& streams, std::string_view stderr_tail) {
  if (const auto* out = std::get_if<std::string>(streams.data()))
    return fmt::format("{}{}\n{}{}{}", out_title, out->size(), *out, err_title,
                       std::get<std::string>(streams[1]));
  return fmt::format("{}{} {}\n{}", sizes_title, std::get<std::uint64_t>(streams[0]),
                     std::get<std::uint64_t>(streams[1]), stderr_tail);
}

/// Takes a number and the character after it from the front.
std::uint64_t take_number(std::string_view& text) {
  std::uint64_t number = 0;
  const auto* end = std::from_chars(text.data(), text.data() + text.size(), number).ptr;
  text.remove_prefix(std::min(text.size(), static_cast<std::size_t>(end - text.data()) + 1));
  return number;
}

/// Undoes `joined`, and gives the end of standard error. Nothing for any other text.
std::optional<std::string> split(std::string_view text, recorded_streams& into) {
  if (text.starts_with(sizes_title)) {
    text.remove_prefix(sizes_title.size());
    for (auto& each : into)
      each = take_number(text);
    return std::string{text};
  }
  if (!text.starts_with(out_title))
    return std::nullopt;
  text.remove_prefix(out_title.size());
  const auto size = take_number(text);
  if (size > text.size() || !text.substr(size).starts_with(err_title))
    return std::nullopt;
  const auto err = text.substr(size + err_title.size());
  into = {std::string{text.substr(0, size)}, std::string{err}};
  return std::string{err.substr(err.size() - std::min(err.size(), quoted_bytes))};
}

/// Sends what the present task's command prints to the scheduler.
class output_sender {
public:
  /// Sends a piece of output. Throws `storage_failed`.
  void append(bool is_stderr, std::string_view bytes) {
    auto& stream = streams_[is_stderr ? 1 : 0];
    send(wire::write_output{is_stderr, stream.size, std::string{bytes}});
    stream.size += bytes.size();
    stream.tail += bytes;
    stream.tail.erase(0, stream.tail.size() - std::min(stream.tail.size(), quoted_bytes));
    // It counts across tasks, so that many short ones cannot outrun the disk either.
    static std::uint64_t unconfirmed_bytes = 0;
    if ((unconfirmed_bytes += bytes.size() + message_bytes) < window_bytes)
      return;
    unconfirmed_bytes = 0;
    const wire::write_output nothing_more{is_stderr, stream.size};
    if (const auto reply = ask_about_jobs(*session_, nothing_more, task_.id, task_.attempt);
        reply.error)
      throw error{reply.error};
  }

  recorded_streams end() {
    const auto& [out, err] = streams_;
    // A gang's output always stays on disk, since a gang that fails keeps only one member's
    // outcome. So does that of a command that was told to stop, whose outcome does not count.
    const bool is_short = out.size + err.size <= short_bytes_max && task_.interface.empty() &&
                          !this_worker()->stopping().is_stopped();
    if (out.size + err.size > 0)
      send(wire::end_output{.keep = !is_short});
    return is_short ? recorded_streams{out.tail, err.tail} : recorded_streams{out.size, err.size};
  }

  [[nodiscard]] const std::string& stderr_tail() const { return streams_[1].tail; }

private:
  struct printed {
    std::uint64_t size = 0;
    std::string tail;
  };

  void send(const wire::job_request& request) {
    session_->send(wire::event{.from = session_->id(),
                               .id = task_.id,
                               .attempt = task_.attempt,
                               .bytes = wire::encoded(request)});
  }

  std::shared_ptr<client_session> session_ = this_worker()->session();
  running_task task_ = this_worker()->current();
  std::array<printed, 2> streams_;
};

/// The value of a command is its two streams; that of a gang, a list of its members' values.
void add_streams(value_reader from, std::vector<recorded_streams>& members) {
  if (from.kind() == value_kind::list) {
    const auto items = from.list();
    for (std::size_t rank = 0; rank < items.size(); ++rank)
      add_streams(items[rank], members);
    return;
  }
  auto& streams = members.emplace_back();
  for (std::size_t i = 0; i < streams.size(); ++i)
    if (const auto item = from.tuple(2)[i]; item.kind() == value_kind::bytes)
      streams[i] = std::string{item.text()};
    else
      streams[i] = item.unsigned_integer();
}

/// Passes one stream to `take`. Returns why it is incomplete, if it is.
error pass_on(client_session& session, wire::read_output place, const recorded_stream& stream,
              const output_sink& take) {
  if (const auto* bytes = std::get_if<std::string>(&stream)) {
    take(place.is_stderr, *bytes);
    return {};
  }
  const auto* size = std::get_if<std::uint64_t>(&stream);
  if (place.attempt == 0 || (size != nullptr && *size == 0))
    return {};
  for (bool more = true; more;) {
    const auto reply = ask_about_jobs(session, place);
    take(place.is_stderr, reply.bytes);
    if (reply.error)
      return reply.error;
    place.offset += reply.bytes.size();
    more = reply.has_more;
  }
  if (size == nullptr || *size == place.offset)
    return {};
  return data_lost{{},
                   fmt::format("the command printed {} bytes to standard {}, and the scheduler's "
                               "disk has {} of them",
                               *size, place.is_stderr ? "error" : "output", place.offset)};
}

} // namespace

void run_recorded_command(value_reader arguments,
                          const std::function<void(value_encoder&)>& finish) {
  output_sender output;
  try {
    run_command(read_value<command>(arguments), {.on_output = [&](bool is_stderr, auto bytes) {
                  output.append(is_stderr, bytes);
                }});
  } catch (const error& failure) {
    throw requoted(failure,
                   [&](std::string& text) { text = joined(output.end(), output.stderr_tail()); });
  }
  const auto streams = output.end();
  value_encoder result;
  const auto items = result.root().copying().tuple(streams.size());
  for (std::size_t i = 0; i < streams.size(); ++i)
    if (const auto* bytes = std::get_if<std::string>(&streams[i]))
      items[i].bytes(std::as_bytes(std::span{*bytes}));
    else
      items[i].unsigned_integer(std::get<std::uint64_t>(streams[i]));
  finish(result);
}

error read_recorded(const any_future& task, std::uint32_t gang_size, const output_sink& take) {
  auto& session = task.state()->session();
  auto failure = task.error();
  std::vector<recorded_streams> members;
  if (failure.is<scheduler_lost>())
    throw error{failure};
  if (const auto* upstream = failure.get_if<dependency_failed>()) {
    // The cause quotes the output of another job's task, which `roost results` gives for that job.
    return dependency_failed{failure.context(),
                             requoted(upstream->cause, [](auto& text) { text.clear(); })};
  }
  if (failure) {
    const auto* gang = failure.get_if<gang_failed>();
    const std::size_t rank = gang != nullptr ? gang->rank : 0;
    members.resize(std::max<std::size_t>(gang_size, rank + 1));
    failure = requoted(failure, [&, quotes = !failure.is<task_failed>()](std::string& text) {
      if (const auto tail = split(text, members[rank]))
        text = quotes ? *tail : "";
    });
  } else {
    const auto value = session.open(task.state(), {});
    result_context context{session, task.state()->outcome().references};
    value_decoder decoder{value.bytes(), &context};
    add_streams(decoder.root(), members);
  }
  const auto usage = task.usage();
  error loss;
  for (std::uint32_t rank = 0; rank < members.size(); ++rank)
    for (const bool is_stderr : {false, true})
      if (const auto why = pass_on(session, {task.id(), usage.runs, rank, is_stderr},
                                   members[rank][is_stderr ? 1 : 0], take))
        loss = why.with_context({.task = task.id(), .attempts = usage.attempts});
  return loss && !failure.is<storage_failed>() ? loss : failure;
}

} // namespace roost
