#include "actors/federation/node/node_core.hpp"

#include "actors/federation/tasks.hpp"

namespace roost::fl {

namespace {

/// A download is reported about this many times.
constexpr std::uint64_t reports_max = 50;

/// Whether the order shows that the link has no more use for the outcome of `task`.
bool settles(const wire::fl_order& order, const wire::fl_task& task) {
  const auto& current = order.work.task;
  if (order.duty == wire::fl_duty::leave || current.run != task.run)
    return true;
  const auto now = position_of(current);
  const auto then = position_of(task);
  return order.duty == wire::fl_duty::rest ? now >= then : now > then;
}

} // namespace

void node_core::connected(std::uint64_t link_incarnation) {
  // A link that starts again gives a failed node another try.
  if (std::exchange(link_, link_incarnation) != link_incarnation && held_.failure) {
    held_ = {};
    work_.reset();
  }
  ordered_ = need_told_ = false;
}

void node_core::on(const wire::fl_order& order) {
  if (held_.task.run != 0 && settles(order, held_.task)) {
    held_ = {};
    effects_.emplace_back(drop_update{});
  }
  ordered_ = true;
  offered_ = false;
  reported_bytes_.reset();
  damaged_downloads_ = 0;
  work_.reset();
  if (order.duty == wire::fl_duty::work && is_hash(order.work.task.model_hash))
    work_ = order.work;
  advance();
  if (order.duty == wire::fl_duty::leave)
    effects_.emplace_back(leave{});
}

void node_core::on(const wire::fl_need& need) {
  if (!need.hash.empty() && need.hash == held_.update_hash && need.offset <= held_.update_bytes)
    effects_.emplace_back(upload{need.hash, need.offset});
}

bool node_core::admit(const wire::fl_chunk& chunk, std::size_t bytes) {
  const bool wanted = work_ && work_->task.model_hash == chunk.hash && model_.hash == chunk.hash &&
                      model_.bytes == chunk.offset && model_.bytes + bytes <= work_->model_bytes;
  if (!wanted) {
    // After this gap the rest of the stream is of no use, so a later order has to ask again.
    if (chunk.hash == model_.hash && chunk.offset == model_.bytes)
      need_told_ = false;
    return false;
  }
  model_.bytes += bytes;
  advance();
  return true;
}

void node_core::forget_model() {
  effects_.emplace_back(discard_model{});
  model_ = {};
  model_intact_ = need_told_ = false;
}

void node_core::download_failed(const error& why) {
  // The order may have changed while the write was waiting for the disk.
  if (work_ && work_->task.model_hash == model_.hash)
    held_ = {.task = work_->task, .failure = why};
  if (!checking_)
    forget_model();
  advance();
}

void node_core::model_checked(bool intact) {
  checking_ = false;
  model_intact_ = intact;
  if (!intact && ++damaged_downloads_ >= damaged_downloads_max)
    return download_failed(storage_failed{{}, "time and again, the model did not match its hash"});
  if (!intact)
    forget_model();
  advance();
}

void node_core::task_ended(wire::fl_outcome outcome) {
  running_.reset();
  if (!std::exchange(cancelling_, false) || !outcome.failure)
    held_ = std::move(outcome);
  advance();
}

void node_core::report_progress() {
  const auto bytes = model_.hash == work_->task.model_hash ? model_.bytes : 0;
  const bool news = !reported_bytes_ ||
                    bytes > *reported_bytes_ + work_->model_bytes / reports_max ||
                    (bytes == work_->model_bytes && bytes != *reported_bytes_);
  if (ordered_ && news) {
    reported_bytes_ = bytes;
    effects_.emplace_back(tell{wire::fl_holding{work_->task, bytes}});
  }
}

void node_core::advance() {
  if (running_ && (!work_ || work_->task != *running_) && !std::exchange(cancelling_, true))
    effects_.emplace_back(cancel_task{});
  if (!work_)
    return;
  const auto& task = work_->task;
  if (held_.task == task) {
    if (ordered_ && !std::exchange(offered_, true))
      effects_.emplace_back(tell{wire::fl_offer{held_}});
    return;
  }
  report_progress();
  if (running_ || checking_)
    return;
  if (model_.hash != task.model_hash) {
    forget_model();
    model_.hash = task.model_hash;
  }
  if (model_.bytes < work_->model_bytes) {
    if (ordered_ && !std::exchange(need_told_, true))
      effects_.emplace_back(tell{wire::fl_need{model_.hash, model_.bytes}});
  } else if (!model_intact_) {
    checking_ = true;
    effects_.emplace_back(check_model{{model_.hash, work_->model_bytes}});
  } else {
    running_ = task;
    effects_.emplace_back(run_task{*work_});
  }
}

} // namespace roost::fl
