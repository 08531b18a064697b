#include "actors/client/stream.hpp"

#include "actors/os/threads.hpp"
#include "messages/wire/limits.hpp"
#include "messages/wire/stream_lock.hpp"

#include <algorithm>

namespace roost {

/// The part of a reader that the port's thread fills.
struct stream_reader::inbox : std::enable_shared_from_this<inbox> {
  struct unread_item {
    future_handle future;
    std::uint64_t bytes;
  };

  inbox(client_session& its_session, std::string lock)
      : session{its_session}, lock_name{std::move(lock)} {}

  void hear(const wire::event& news) {
    std::unique_lock held{mutex};
    forget_if_gone();
    future_handle added;
    if (wire::item item;
        wire::decode(news.bytes, item) && item.number == count + 1 && !is_cancelled) {
      ++count;
      added = session.adopt(item.id);
      unread.push_back({added, std::max(item.size, wire::item_bytes_min)});
      unread_bytes += unread.back().bytes;
    }
    if (unread_bytes >= wire::unread_bytes_max && !claim) {
      claim = session.claim_lock({.name = lock_name});
      bind_claim();
    }
    session.reply(news, wire::encoded(wire::taken{count, claim ? lock_name : ""}));
    changed.notify_all();
    held.unlock();
    if (added)
      wake_when_done(*added);
  }

  void wake_when_done(future_state& future) {
    session.on_done(future, [weak = weak_from_this()] {
      if (const auto box = weak.lock()) {
        const std::lock_guard held{box->mutex};
        box->changed.notify_all();
      }
    });
  }

  /// If the task's worker dies before the reader has taken hold of the latest item, the scheduler
  /// drops that item. It then does not count as had, so the next run yields it again.
  void forget_if_gone() {
    if (unread.empty() || !unread.back().future->done())
      return;
    // An error from making the item again would name its task.
    const auto& failure = unread.back().future->outcome().error;
    if (!failure.is<invalid_request>() || failure.context().task)
      return;
    unread_bytes -= unread.back().bytes;
    unread.pop_back();
    --count;
    claim.reset();
  }

  /// Whether the first unread item is sure to exist. Only the latest can still turn out to be gone.
  bool has_item() {
    if (unread.size() != 1)
      return !unread.empty();
    const bool is_done = unread.front().future->done();
    forget_if_gone();
    return is_done && !unread.empty();
  }

  /// Lets the scheduler see a circle even if the program has other threads, as a notebook has.
  void bind_claim() {
    if (claim)
      session.waits().bind_claim(claim->id(), reading_thread);
  }

  /// Call it with the mutex held.
  future_handle take() {
    auto item = std::move(unread.front());
    unread.pop_front();
    unread_bytes -= item.bytes;
    if (unread_bytes <= wire::unread_bytes_max / 2)
      claim.reset();
    return std::move(item.future);
  }

  client_session& session;
  const std::string lock_name;

  std::mutex mutex;
  std::condition_variable changed;
  std::deque<unread_item> unread;
  std::uint64_t unread_bytes = 0;
  std::uint64_t count = 0;
  future_handle claim;      ///< On the lock, while too much is unread.
  pid_t reading_thread = 0; ///< The last that asked for an item.
  bool is_cancelled = false;
};

stream_reader::stream_reader(future_handle task)
    : task_{std::move(task)},
      inbox_{std::make_shared<inbox>(task_->session(), std::string{wire::stream_lock_prefix} +
                                                           to_string(task_->id()))} {
  task_->handle_with({.on_event = [to = inbox_](const wire::event& news) { to->hear(news); }});
  inbox_->wake_when_done(*task_);
}

std::optional<future_handle> stream_reader::next(deadline until) {
  auto& box = *inbox_;
  const auto has_news = [&] {
    return box.has_item() || (box.unread.empty() && task_->done()) || box.is_cancelled;
  };
  std::unique_lock held{box.mutex};
  box.reading_thread = os::thread_id();
  box.bind_claim();
  while (!has_news()) {
    held.unlock();
    if (known_wait wait{box.session.waits(),
                        {.has_time_limit = until.has_value(), .is_urgent = true},
                        wire::awaited{wire::wait_kind::future, task_->id(), task_->id()}};
        !wait.run(until, [&](time_point end) {
          std::unique_lock again{box.mutex};
          return box.changed.wait_until(again, end, has_news);
        }))
      return std::nullopt;
    held.lock();
  }
  if (box.is_cancelled)
    throw error{cancelled{{.task = task_->id()}, "its stream was cancelled"}};
  if (!box.unread.empty())
    return box.take();
  if (task_->outcome().error)
    throw error{task_->outcome().error};
  return future_handle{};
}

void stream_reader::cancel() {
  std::unique_lock held{inbox_->mutex};
  if (std::exchange(inbox_->is_cancelled, true))
    return;
  const auto dropped = std::exchange(inbox_->unread, {});
  const auto claim = std::move(inbox_->claim);
  inbox_->unread_bytes = 0;
  inbox_->changed.notify_all();
  held.unlock();
  task_->session().send(wire::cancel{{task_->id()}});
}

stream_writer::stream_writer(client_session& session, task_id task, std::uint32_t attempt)
    : session_{session}, task_{task}, attempt_{attempt} {
  // The first answer may still count an item that went with the last run's worker. By the second,
  // the scheduler has told the reader of that.
  tell({});
  if (attempt > 1)
    tell({});
}

void stream_writer::write(value_encoder& item) {
  // The reader takes hold of it before it replies.
  const auto stored = session_.put_item(item, count_ + 1);
  tell({count_ + 1, stored->id(), item.size()});
}

void stream_writer::tell(const wire::item& news) {
  const auto reply = session_.tell_submitter(task_, attempt_, wire::encoded(news));
  wire::taken answer;
  has_reader_ = reply && wire::decode(*reply, answer);
  count_ = answer.count;
  if (!answer.lock.empty())
    await_room(std::move(answer.lock));
}

void stream_writer::await_room(std::string lock) {
  const auto turn = session_.claim_lock({.name = std::move(lock)});
  const auto granted = std::make_shared<completion_list>();
  session_.watch(*turn, granted);
  known_wait wait{session_.waits(), {.is_urgent = true, .is_excused = true}, [&](std::size_t) {
                    return std::vector{session_.awaited(*turn)};
                  }};
  wait.run({}, [&](time_point end) { return granted->await_news(end); });
  if (turn->outcome().error)
    throw error{turn->outcome().error};
}

} // namespace roost
