#include "actors/journal/disk.hpp"

#include "actors/channel/blocked_signals.hpp"
#include "actors/channel/log.hpp"
#include "actors/journal/tally.hpp"
#include "actors/os/files.hpp"
#include "actors/os/process.hpp"
#include "actors/os/shared_memory.hpp"

#include <condition_variable>
#include <sys/file.h>
#include <sys/mman.h>
#include <thread>
#include <unistd.h>

namespace roost::journal {

namespace {

/// A copy would cost more than all the rest of a compaction.
os::mapping map_whole(const std::filesystem::path& path) {
  auto mapped = os::mapping::private_view(os::open_file(path, O_RDONLY).get(), 0,
                                          std::filesystem::file_size(path));
  // A block that cannot be read is an error here, and SIGBUS later. Linux before 5.14 says EINVAL.
  if (::madvise(mapped.bytes().data(), mapped.bytes().size(), MADV_POPULATE_READ) != 0 &&
      errno != EINVAL)
    throw std::system_error{errno == EFAULT ? EIO : errno, std::generic_category(), "read"};
  return mapped;
}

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
    contents_ = std::filesystem::exists(path_)
                    ? compacted(1)
                    : write({.era = os::random_number() | 1, .generation = 1});
    replace(contents_);
  }

  std::string take_contents() override { return std::move(contents_); }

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

private:
  void keep_writing(const std::stop_token& stop) {
    std::unique_lock held{mutex_};
    while (wanted_.wait(held, stop, [this] { return !commit_.empty(); })) {
      try {
        write_commit();
      } catch (const error& failure) {
        failure_ = failure;
      } catch (const std::exception& failure) {
        failure_ = storage_failed{
            {}, "cannot write the journal " + path_.string() + ": " + failure.what()};
      }
      commit_.clear();
      os::signal_event(written_.get());
    }
  }

  void write_commit() {
    if (tally_.calls_for_compaction(size_))
      replace(compacted(0));
    os::write_at(file_.get(), size_, std::as_bytes(std::span{commit_}));
    if (::fdatasync(file_.get()) != 0)
      throw std::system_error{errno, std::generic_category(), "fdatasync"};
    size_ += commit_.size();
    tally_.add(commit_);
  }

  [[nodiscard]] std::string compacted(std::uint64_t further_generations) {
    const auto mapped = map_whole(path_);
    auto whole =
        read({reinterpret_cast<const char*>(mapped.bytes().data()), mapped.bytes().size()}, path_);
    if (whole.torn_bytes > 0 && further_generations == 0)
      throw error{storage_failed{{}, "the journal " + path_.string() + " has been damaged in use"}};
    if (whole.torn_bytes > 0)
      log::info("scheduler", "journal.torn bytes={}: an unfinished commit is dropped",
                whole.torn_bytes);
    if (further_generations > 0)
      tally_.add(whole);
    whole.generation += further_generations;
    return write(whole);
  }

  void replace(const std::string& bytes) {
    os::write_file_atomically(path_, bytes);
    file_ = os::open_file(path_, O_WRONLY);
    size_ = bytes.size();
  }

  std::filesystem::path path_;
  os::descriptor lock_;
  os::descriptor file_;
  std::string contents_;
  std::uint64_t size_ = 0;
  tally tally_;

  std::string commit_;
  std::function<void(const error&)> done_;
  error failure_;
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
