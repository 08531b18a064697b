#include "actors/journal/journal_file.hpp"

#include "actors/channel/log.hpp"
#include "actors/os/files.hpp"
#include "actors/os/process.hpp"
#include "actors/os/shared_memory.hpp"

#include <roost/error.hpp>

#include <sys/mman.h>
#include <unistd.h>

namespace roost::journal {

namespace {

/// A compaction copies the commits that came meanwhile this often, and then holds up the next.
constexpr int catch_ups = 2;

/// A copy would cost more than all the rest of a compaction.
os::mapping map_start(const std::filesystem::path& path, std::uint64_t bytes) {
  auto mapped = os::mapping::private_view(os::open_file(path, O_RDONLY).get(), 0, bytes);
  // A block that cannot be read is an error here, and SIGBUS later. Linux before 5.14 says EINVAL.
  if (::madvise(mapped.bytes().data(), mapped.bytes().size(), MADV_POPULATE_READ) != 0 &&
      errno != EINVAL)
    throw std::system_error{errno == EFAULT ? EIO : errno, std::generic_category(), "read"};
  return mapped;
}

std::string_view text_of(const os::mapping& mapped) {
  return {reinterpret_cast<const char*>(mapped.bytes().data()), mapped.bytes().size()};
}

void sync(int file) {
  if (::fdatasync(file) != 0)
    throw std::system_error{errno, std::generic_category(), "fdatasync"};
}

} // namespace

journal_file::journal_file(std::filesystem::path path) : path_{std::move(path)} {
  if (std::filesystem::exists(path_)) {
    const auto mapped = map_start(path_, std::filesystem::file_size(path_));
    auto whole = read(text_of(mapped), path_);
    if (whole.torn_bytes > 0)
      log::info("scheduler", "journal.torn bytes={}: an unfinished commit is dropped",
                whole.torn_bytes);
    tally_.add(whole);
    ++whole.generation;
    contents_ = write(whole);
  } else {
    contents_ = write({.era = os::random_number() | 1, .generation = 1});
  }
  os::write_file_atomically(path_, contents_);
  file_ = os::open_file(path_, O_RDWR);
  size_ = contents_.size();
}

void journal_file::append(std::string_view commit) {
  if (compaction_.valid() && (size_ > size_max_ || compaction_.wait_for(std::chrono::seconds{0}) ==
                                                       std::future_status::ready))
    compaction_.get();
  {
    const std::lock_guard held{mutex_};
    os::write_at(file_.get(), size_, std::as_bytes(std::span{commit}));
    sync(file_.get());
    size_ += commit.size();
  }
  tally_.add(commit);
  if (!compaction_.valid() && tally_.calls_for_compaction(size_)) {
    size_max_ = size_ + size_ / 2;
    compaction_ = std::async(std::launch::async, [this, bytes = size_.load()] { compact(bytes); });
  }
}

void journal_file::await_compaction() const {
  if (compaction_.valid())
    compaction_.wait();
}

void journal_file::compact(std::uint64_t bytes) {
  os::draft next{path_};
  std::uint64_t written = 0;
  {
    const auto mapped = map_start(path_, bytes);
    const auto whole = read(text_of(mapped), path_);
    if (whole.torn_bytes > 0)
      throw error{storage_failed{{}, "the journal " + path_.string() + " has been damaged in use"}};
    const auto compacted = write(whole);
    os::write_all(next.get(), compacted);
    written = compacted.size();
  }
  const auto catch_up = [&] {
    const auto more = size_ - bytes;
    os::copy_range(file_.get(), bytes, next.get(), written, more);
    bytes += more;
    written += more;
  };
  for (int i = 0; i < catch_ups; ++i) {
    catch_up();
    sync(next.get());
  }
  os::descriptor former; // Closing it frees its blocks, for which no commit should wait.
  const std::lock_guard held{mutex_};
  catch_up();
  former = std::exchange(file_, next.publish());
  size_ = written;
}

} // namespace roost::journal
