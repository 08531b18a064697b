#include "actors/journal/journal_file.hpp"

#include "actors/base/log.hpp"
#include "actors/os/memory/shared_memory.hpp"
#include "actors/os/process.hpp"
#include "actors/os/shortage.hpp"

#include <roost/error.hpp>

#include <algorithm>
#include <unistd.h>

namespace roost::journal {

namespace {

/// How many times a compaction copies the commits that came meanwhile, before it blocks new ones to
/// finish.
constexpr int catch_ups = 2;

os::mapping map_whole(const std::filesystem::path& path) {
  const auto bytes = std::filesystem::file_size(path);
  const auto file = os::open_file(path, O_RDONLY);
  // Read all of it now: an unreadable block is an error here, but SIGBUS in the mapping.
  std::vector<std::byte> block(1 << 20);
  for (std::uint64_t done = 0; done < bytes; done += block.size())
    os::read_at(file.get(), done, std::span{block}.first(std::min(block.size(), bytes - done)));
  return os::mapping::private_view(file.get(), 0, bytes);
}

std::string_view text_of(const os::mapping& mapped) {
  return {reinterpret_cast<const char*>(mapped.bytes().data()), mapped.bytes().size()};
}

void sync(int file) {
  if (::fdatasync(file) != 0)
    throw std::system_error{errno, std::generic_category(), "fdatasync"};
}

/// Drops written commits from the page cache: few are read again, and pages that were just used are
/// cheaper than fresh ones. The last stretch stays, or the next write would have to read it.
void uncache(int file, std::uint64_t from, std::uint64_t to) {
  constexpr std::uint64_t stretch = 2 << 20;
  from -= from % stretch;
  to -= to % stretch;
  if (from < to)
    ::posix_fadvise(file, static_cast<off_t>(from), static_cast<off_t>(to - from),
                    POSIX_FADV_DONTNEED);
}

} // namespace

journal_file::journal_file(std::filesystem::path path) : path_{std::move(path)} {
  const auto begin_with = [this](image whole) {
    era_ = whole.era;
    generation_ = ++whole.generation;
    contents_ = write(whole);
  };
  if (std::filesystem::exists(path_)) {
    const auto mapped = map_whole(path_);
    auto whole = read(text_of(mapped), path_);
    if (whole.torn_bytes > 0)
      log::info("scheduler", "journal.torn bytes={}: an unfinished commit is dropped",
                whole.torn_bytes);
    begin_with(std::move(whole));
  } else {
    begin_with({.era = os::random_number() | 1});
  }
  tally_.add(std::string_view{contents_}.substr(file_header_bytes), 0);
  os::write_file_atomically(path_, contents_);
  file_ = os::open_file(path_, O_RDWR);
  size_ = second_offset_ = contents_.size();
}

void journal_file::append(std::string_view commit) {
  if (compaction_.valid() && (size_ > size_max_ || compaction_.wait_for(std::chrono::seconds{0}) !=
                                                       std::future_status::timeout))
    compaction_.get();
  {
    const std::lock_guard held{mutex_};
    os::write_at(file_.get(), size_, std::as_bytes(std::span{commit}));
    sync(file_.get());
    uncache(file_.get(), size_, size_ + commit.size());
    size_ += commit.size();
  }
  tally_.add(commit, std::exchange(next_number_, next_number_ + commit.size()));
  if (owes_compaction() && !tally_.is_ebbing())
    compact();
}

bool journal_file::owes_compaction() const {
  return !compaction_.valid() && tally_.calls_for_compaction(size_);
}

void journal_file::compact() {
  std::shared_ptr<os::draft> draft;
  try {
    draft = std::make_shared<os::draft>(path_);
  } catch (const os::shortage&) {
    return; // It is still owed, so a later commit tries again.
  }
  size_max_ = size_ + size_ / 2;
  // If no thread is to be had, the next `append` does the work itself.
  compaction_ = std::async(std::launch::async | std::launch::deferred,
                           [this, draft, rows = tally_.live_rows(), bytes = size_.load(),
                            next = next_number_]() mutable {
                             replace(*draft, gather(std::move(rows)), bytes);
                             second_number_ = next;
                           });
}

void journal_file::await_compaction() const {
  if (compaction_.valid())
    compaction_.wait();
}

/// Builds one commit that holds these rows. Only the commits that hold any of them are read.
std::string journal_file::gather(std::vector<tally::live_row> rows) const {
  for (auto& each : rows)
    each.commit = each.commit < second_number_ ? file_header_bytes
                                               : each.commit - second_number_ + second_offset_;
  std::ranges::stable_sort(rows, {}, &tally::live_row::commit);
  changes kept;
  std::string commit;
  for (auto first = rows.begin(); first != rows.end();) {
    const auto offset = first->commit;
    const auto end =
        std::ranges::upper_bound(first, rows.end(), offset, {}, &tally::live_row::commit);
    read_commit(offset, commit);
    for_each_change(commit, [&](table where, object_id key, auto value) {
      if (value && std::binary_search(first, end, tally::live_row{offset, where, key}))
        kept.put(where, key, *value);
    });
    first = end;
  }
  return kept.seal(era_);
}

void journal_file::read_commit(std::uint64_t offset, std::string& to) const {
  const auto fetch = [&](std::uint64_t bytes) {
    to.resize(bytes);
    os::read_at(file_.get(), offset, std::as_writable_bytes(std::span{to}));
  };
  fetch(commit_header_bytes);
  if (const auto bytes = commit_bytes(to, era_))
    fetch(*bytes);
  if (!is_intact(to, era_))
    throw error{storage_failed{{},
                               "the journal " + path_.string() +
                                   " has been damaged in use, at byte " + std::to_string(offset)}};
}

/// Puts the commit in the place of the file's first `covered_bytes`.
void journal_file::replace(os::draft& next, const std::string& commit,
                           std::uint64_t covered_bytes) {
  os::write_all(next.get(), file_header(era_, generation_));
  os::write_all(next.get(), commit);
  auto written = file_header_bytes + commit.size();
  const auto catch_up = [&] {
    const auto more = size_ - covered_bytes;
    os::copy_range(file_.get(), covered_bytes, next.get(), written, more);
    covered_bytes += more;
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
  second_offset_ = file_header_bytes + commit.size();
  size_ = written;
}

} // namespace roost::journal
