#include "actors/journal/disk.hpp"

#include "actors/journal/journal_file.hpp"
#include "actors/os/files.hpp"

#include <condition_variable>
#include <sys/file.h>

namespace roost::journal {

namespace {

constexpr auto lull = std::chrono::milliseconds{100};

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
        std::filesystem::remove(entry); // Left by a compaction that was cut short.
    file_.emplace(path_);
  }

  std::string take_contents() override { return file_->take_contents(); }

  void append(hub& host, std::string commit, std::function<void(const error&)> done) override {
    end_lull();
    const auto owes_compaction = std::make_shared<bool>();
    host.offload(
        helper::journal_writer,
        [this, commit = std::move(commit), owes_compaction] {
          *owes_compaction = write([&] { file_->append(commit); });
        },
        [this, &host, done = std::move(done), owes_compaction](const error& failure) {
          if (*owes_compaction)
            host.offload(helper::journal_writer, [this, seen = appends_] { compact_in_lull(seen); },
                         {});
          done(failure);
        });
  }

  void finish() override {
    end_lull();
    const std::lock_guard held{file_mutex_};
    file_->await_compaction();
  }

private:
  void end_lull() {
    const std::lock_guard held{lull_mutex_};
    ++appends_;
    lull_ended_.notify_one();
  }

  /// A compaction that was put off starts once no commit has come for a while.
  void compact_in_lull(std::uint64_t appends_seen) {
    std::unique_lock held{lull_mutex_};
    if (!lull_ended_.wait_for(held, lull, [&] { return appends_ != appends_seen; }))
      write([this] { file_->compact(); });
  }

  /// Runs work on the file, and throws its failure or an earlier one. Returns whether a compaction
  /// is due.
  bool write(const std::function<void()>& work) {
    const std::lock_guard held{file_mutex_};
    try {
      if (!failure_)
        work();
    } catch (const error& failure) {
      failure_ = failure;
    } catch (const std::exception& failure) {
      failure_ =
          storage_failed{{}, "cannot write the journal " + path_.string() + ": " + failure.what()};
    }
    if (failure_)
      throw error{failure_};
    return file_->owes_compaction();
  }

  std::filesystem::path path_;
  os::descriptor lock_;

  std::mutex file_mutex_;
  std::optional<journal_file> file_;
  error failure_;

  std::mutex lull_mutex_;
  std::condition_variable lull_ended_;
  std::uint64_t appends_ = 0;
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
