#include "actors/journal/disk.hpp"

#include "actors/channel/blocked_signals.hpp"
#include "actors/journal/journal_file.hpp"
#include "actors/os/files.hpp"

#include <condition_variable>
#include <sys/file.h>
#include <thread>

namespace roost::journal {

namespace {

constexpr auto lull = std::chrono::milliseconds{100};

/// It writes on a thread of its own, since the broker's child actor may be held up by a pool.
class state_directory : public disk {
public:
  explicit state_directory(const std::filesystem::path& folder) : path_{folder / "journal"} {
    if (std::filesystem::create_directories(folder))
      std::filesystem::permissions(folder, std::filesystem::perms::owner_all);
    lock_ = os::open_file(folder / "lock", O_RDWR | O_CREAT);
    if (::flock(lock_.get(), LOCK_EX | LOCK_NB) != 0) {
      if (errno != EWOULDBLOCK)
        throw std::system_error{errno, std::generic_category(), "lock"};
      throw error{invalid_request{{},
                                  "another scheduler keeps its state in " + folder.string() +
                                      "; end it, or choose another directory"}};
    }
    for (const auto& entry : std::filesystem::directory_iterator{folder})
      if (entry.path().filename().string().starts_with(".roost-"))
        std::filesystem::remove(entry); // Of a compaction that was cut short.
    file_.emplace(path_);
  }

  std::string take_contents() override { return file_->take_contents(); }

  void append(hub& host, std::string commit, std::function<void(const error&)> done) override {
    if (!writer_.joinable()) {
      host.watch(written_.get(), [this] {
        os::clear_event(written_.get());
        std::unique_lock held{mutex_};
        const auto failure = failure_;
        held.unlock();
        std::exchange(done_, {})(failure);
      });
      const channel::blocked_signals for_the_new_thread;
      writer_ = std::jthread{[this](const std::stop_token& stop) { keep_writing(stop); }};
    }
    done_ = std::move(done);
    {
      const std::lock_guard held{mutex_};
      commit_ = std::move(commit);
    }
    wanted_.notify_one();
  }

  void finish() override {
    const std::lock_guard held{mutex_};
    finishing_ = true;
    file_->await_compaction();
  }

private:
  void keep_writing(const std::stop_token& stop) {
    const auto has_commit = [this] { return !commit_.empty(); };
    std::unique_lock held{mutex_};
    while (wanted_.wait(held, stop, has_commit)) {
      attempt([this] { file_->append(commit_); });
      commit_.clear();
      os::signal_event(written_.get());
      if (!failure_ && file_->owes_compaction() &&
          !wanted_.wait_for(held, stop, lull, has_commit) && !stop.stop_requested() && !finishing_)
        attempt([this] { file_->compact(); });
    }
  }

  void attempt(const std::function<void()>& work) {
    try {
      work();
    } catch (const error& failure) {
      failure_ = failure;
    } catch (const std::exception& failure) {
      failure_ =
          storage_failed{{}, "cannot write the journal " + path_.string() + ": " + failure.what()};
    }
  }

  std::filesystem::path path_;
  os::descriptor lock_;
  std::optional<journal_file> file_;

  std::string commit_;
  std::function<void(const error&)> done_;
  error failure_;
  bool finishing_ = false;
  os::descriptor written_ = os::make_event();
  std::mutex mutex_;
  std::condition_variable_any wanted_;
  std::jthread writer_;
};

} // namespace

std::unique_ptr<disk> open_state_directory(const std::string& path) {
  try {
    return std::make_unique<state_directory>(path);
  } catch (const std::system_error& failure) {
    throw error{
        storage_failed{{}, "cannot keep the state in " + path + ": " + failure.code().message()}};
  }
}

} // namespace roost::journal
