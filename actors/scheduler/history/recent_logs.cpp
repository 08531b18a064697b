#include "actors/scheduler/history/recent_logs.hpp"

#include <algorithm>

namespace roost::scheduler {

namespace {

constexpr std::size_t page_bytes = 512 << 10;

std::size_t weight(const wire::log_piece& piece) {
  return sizeof piece + piece.source.size() + piece.bytes.size();
}

bool is_output(const wire::log_piece& piece) {
  return piece.stream == "stdout" || piece.stream == "stderr";
}

task_id task_named_in(std::string_view line) {
  constexpr std::string_view field = " task=";
  const auto at = line.find(field);
  if (at == std::string_view::npos)
    return {};
  line.remove_prefix(at + field.size());
  return parse_id(line.substr(0, line.find_first_of(" :"))).value_or(task_id{});
}

} // namespace

void recent_logs::add(wire::log_piece piece) {
  if (!is_output(piece))
    piece.task = task_named_in(piece.bytes);
  bytes_ += weight(piece);
  pieces_.push_back(std::move(piece));
  for (; bytes_ > bytes_max; ++dropped_) {
    bytes_ -= weight(pieces_.front());
    pieces_.pop_front();
  }
}

wire::log_seen recent_logs::read(const wire::ask_log& wanted) const {
  const auto matches = [&](std::uint64_t number) {
    return !wanted.task || pieces_[number - dropped_].task == wanted.task;
  };
  wire::log_seen out{.missed = dropped_ - std::min(dropped_, wanted.first),
                     .total = dropped_ + pieces_.size()};
  out.next = std::clamp(wanted.first, dropped_, out.total);
  if (wanted.tail > 0) {
    auto from = out.total;
    for (std::uint64_t count = 0, bytes = 0;
         from > out.next && count < wanted.tail && bytes < page_bytes / 2;)
      if (matches(--from)) {
        ++count;
        bytes += weight(pieces_[from - dropped_]);
      }
    out.next = from;
  }
  for (std::size_t bytes = 0; out.next < out.total && bytes < page_bytes; ++out.next)
    if (matches(out.next))
      bytes += weight(out.pieces.emplace_back(pieces_[out.next - dropped_]));
  return out;
}

std::vector<wire::log_piece> recent_logs::tail_of(task_id task, std::size_t pieces_max) const {
  std::vector<wire::log_piece> out;
  std::size_t room = tail_bytes;
  for (auto each = pieces_.rbegin(); each != pieces_.rend() && room > 0 && pieces_max > 0;
       ++each, --pieces_max) {
    if (each->task != task || !is_output(*each))
      continue;
    const auto end = each->bytes.substr(each->bytes.size() - std::min(each->bytes.size(), room));
    room -= end.size();
    if (!out.empty() && out.back().stream == each->stream && out.back().source == each->source) {
      out.back().bytes.insert(0, end);
    } else {
      out.push_back({each->time_ns, each->source, each->stream, task, end});
      room -= std::min(room, sizeof(wire::log_piece));
    }
  }
  std::ranges::reverse(out);
  return out;
}

} // namespace roost::scheduler
