#include "runtime/studies/trial_task.hpp"

namespace roost {
namespace {

constexpr std::size_t output_tail_bytes = 4 << 10;

trial_reply load_piece(trial_task& task, std::uint64_t offset, study::record& record) {
  if (offset == 0) {
    auto stored = record.read_checkpoint(task.number);
    if (!stored)
      return {};
    task.transfer = std::move(*stored);
  }
  const auto size = task.transfer.size();
  trial_reply reply{.checkpoint_bytes = size,
                    .piece = task.transfer.substr(std::min(offset, size), checkpoint_piece_bytes)};
  if (offset + checkpoint_piece_bytes >= size)
    std::string{}.swap(task.transfer);
  return reply;
}

} // namespace

void trial_inbox::post(std::uint64_t number, std::optional<wire::event> news) {
  {
    const std::lock_guard held{mutex_};
    items_.emplace_back(number, std::move(news));
  }
  changed_.notify_one();
}

std::vector<trial_inbox::item> trial_inbox::take(std::chrono::milliseconds patience) {
  std::unique_lock held{mutex_};
  changed_.wait_for(held, patience, [&] { return !items_.empty(); });
  return std::exchange(items_, {});
}

struct trial_task::output_tail {
  std::mutex mutex;
  std::uint32_t attempt = 0;
  std::string bytes;
};

trial_reply trial_task::hear(const wire::event& news, study::core& core, study::record& record,
                             seconds now) {
  const study::run_id run{submission, news.attempt};
  if (!core.heard_from(number, run))
    return {.goes_on = false};
  auto message = decode<trial_message>(news.bytes);
  if (message.kind == trial_says::report)
    return {.goes_on = core.report(number, run, std::move(message.fields), message.last, now)};
  if (message.kind == trial_says::load_piece)
    return load_piece(*this, message.offset, record);
  if (message.kind == trial_says::save_piece) {
    transfer.resize(std::min(message.offset, transfer.size()));
    transfer += message.piece;
    if (message.last && core.checkpoint(number, run))
      record.write_checkpoint(number, std::exchange(transfer, {}));
  }
  return {};
}

std::function<void(const wire::output&)> trial_task::output_collector() {
  output = std::make_shared<output_tail>();
  return [tail = output](const wire::output& piece) {
    const std::lock_guard held{tail->mutex};
    if (std::exchange(tail->attempt, piece.attempt) != piece.attempt)
      tail->bytes.clear();
    tail->bytes += piece.bytes;
    tail->bytes.erase(0, tail->bytes.size() - std::min(tail->bytes.size(), output_tail_bytes));
  };
}

study::task_ending trial_task::ending() const {
  const auto usage = future.usage();
  const auto returned = roost::future<std::optional<double>>{future.state()}.result();
  study::task_ending end{
      .failure = returned.error(), .duration = usage.duration, .peak_bytes = usage.peak_bytes};
  if (returned)
    end.returned = *returned;
  if (output) {
    const std::lock_guard held{output->mutex};
    end.output = output->bytes;
  }
  return end;
}

} // namespace roost
