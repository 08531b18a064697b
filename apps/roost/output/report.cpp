#include "apps/roost/output/report.hpp"

#include <fmt/format.h>

#include <utility>

namespace roost::cli {

void report::add(task_result result) {
  waiting_.add(std::move(result));
  while (auto due = waiting_.take_next()) {
    if (json_)
      write_json_line(*due, work_, outputs_, sink(stream::out));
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

byte_sink report::sink(stream to) {
  return [this, to](std::string_view bytes) { terminal_.write(to, bytes); };
}

} // namespace roost::cli
