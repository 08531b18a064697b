#include "apps/roost/parts/report.hpp"

#include "apps/roost/parts/json_writer.hpp"

#include <fmt/core.h>

#include <utility>

namespace roost::cli {

void report::add(task_result result) {
  waiting_.add(std::move(result));
  while (auto due = waiting_.take_next()) {
    if (json_)
      print_json(*due);
    else
      print_plain(*due);
    failures_.add(*due);
    outputs_.release(due->out);
    outputs_.release(due->err);
  }
  if (!has_room() && !std::exchange(told_of_obstacle_, true))
    terminal_.say(fmt::format("{}. No output is lost, but new commands wait for earlier ones.",
                              waiting_.obstacle()));
}

void report::finish() {
  if (!failures_.empty())
    terminal_.say(failures_.text());
}

void report::print_plain(const task_result& result) {
  outputs_.read(result.out, sink(stream::out));
  outputs_.read(result.err, sink(stream::err));
}

void report::print_json(const task_result& result) {
  json_writer line{sink(stream::out)};
  line.raw("index", std::to_string(result.index));
  if (result.input)
    line.text("input", *result.input);
  else
    line.raw("input", "null");
  if (row_json)
    line.raw("row", row_json(result.index));
  line.raw("ok", result.ok() ? "true" : "false");
  line.text("stdout", [&](const byte_sink& to) { outputs_.read(result.out, to); });
  line.text("stderr", [&](const byte_sink& to) { outputs_.read(result.err, to); });
  line.raw("attempts", std::to_string(result.attempts));
  line.raw("seconds", fmt::format("{:.6f}", result.seconds));
  line.raw("peak_bytes", std::to_string(result.peak_bytes));
  if (!result.ok())
    line.raw("error", result.error_json);
  line.finish("\n");
}

byte_sink report::sink(stream to) {
  return [this, to](std::string_view bytes) { terminal_.write(to, bytes); };
}

} // namespace roost::cli
