#include "actors/federation/storage/disk.hpp"

#include "actors/os/files.hpp"
#include "actors/os/process.hpp"

#include <xxhash.h>
#if defined(__x86_64__) && __has_include(<xxh_x86dispatch.h>)
#include <xxh_x86dispatch.h>
#endif

#include <algorithm>

#include <sys/stat.h>
#include <unistd.h>

namespace roost::fl {

namespace {

namespace fs = std::filesystem;

constexpr std::size_t slice_bytes = 256 << 10;
constexpr std::uint64_t write_back_bytes = 8 << 20;
constexpr std::string_view record_magic = "roost-fl ";

class hasher {
public:
  hasher() {
    if (!state_)
      throw std::bad_alloc{};
    XXH3_128bits_reset(state_.get());
  }

  void add(std::span<const std::byte> bytes) {
    XXH3_128bits_update(state_.get(), bytes.data(), bytes.size());
    bytes_ += bytes.size();
  }

  [[nodiscard]] std::uint64_t bytes() const { return bytes_; }
  [[nodiscard]] file_identity identity() const {
    const auto sum = XXH3_128bits_digest(state_.get());
    return {fmt::format("{:016x}{:016x}", sum.high64, sum.low64), bytes_};
  }

private:
  std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> state_{XXH3_createState(),
                                                                  XXH3_freeState};
  std::uint64_t bytes_ = 0;
};

std::uint64_t size_of(int file) {
  return static_cast<std::uint64_t>(std::max<off_t>(::lseek(file, 0, SEEK_END), 0));
}

void sync(int descriptor, const path& file) {
  // Not every file system can sync a folder.
  if (::fsync(descriptor) != 0 && errno != EINVAL)
    throw std::system_error{errno, std::generic_category(), "cannot flush " + file.string()};
}

/// Writes, and has the disk start on what is written, so that the final flush finds little left.
void write_ahead(int file, std::uint64_t offset, std::span<const std::byte> bytes) {
  os::write_at(file, offset, bytes);
  if (const auto end = (offset + bytes.size()) / write_back_bytes * write_back_bytes; end > offset)
    ::sync_file_range(file, static_cast<off_t>(end - write_back_bytes), write_back_bytes,
                      SYNC_FILE_RANGE_WRITE);
}

/// The range for an open file description lock, which can be tested without being taken.
struct flock whole_file() {
  struct flock range{};
  range.l_type = F_WRLCK;
  return range;
}

} // namespace

void require_format(const std::string& found, const path& file) {
  if (const auto ours = std::to_string(format_version); found != ours)
    throw error{version_mismatch{{}, ours, found.substr(0, 20), "the file " + file.string()}};
}

mapped_file::mapped_file(const path& file) {
  on_disk([&] {
    if (!fs::is_regular_file(file) && fs::exists(file))
      refuse("{} is a directory, a pipe or a device", file.string());
    file_ = os::open_file(file, O_RDONLY);
    mapping_ = os::mapping::private_view(file_.get(), 0, size_of(file_.get()));
  });
}

void mapped_file::copy(const std::byte* from, std::span<std::byte> to) const {
  on_disk([&] { os::read_at(file_.get(), static_cast<std::uint64_t>(from - bytes().data()), to); });
}

std::shared_ptr<const mapped_file> map_resident(const path& file) {
  auto mapped = std::make_shared<const mapped_file>(file);
  const auto page_bytes = static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
  const volatile std::byte* const bytes = mapped->bytes().data();
  for (std::size_t at = 0; at < mapped->bytes().size(); at += page_bytes) {
    [[maybe_unused]] const std::byte touched = bytes[at];
  }
  return mapped;
}

std::string hash_of(std::string_view text) {
  hasher sum;
  sum.add(std::as_bytes(std::span{text}));
  return sum.identity().hash;
}

bool is_hash(std::string_view text) {
  return text.size() == 32 && text.find_first_not_of("0123456789abcdef") == text.npos;
}

file_identity identify(const path& file) {
  const mapped_file contents{file};
  hasher sum;
  std::vector<std::byte> slice;
  for (auto rest = contents.bytes(); !rest.empty(); rest = rest.subspan(slice.size())) {
    slice.resize(std::min(slice_bytes, rest.size()));
    contents.copy(rest.data(), slice);
    sum.add(slice);
  }
  return sum.identity();
}

file_identity write_durably(const path& file, std::span<const std::span<const std::byte>> pieces) {
  const auto folder = file.has_parent_path() ? file.parent_path() : ".";
  const auto draft = folder / fmt::format(".draft-{:x}", os::random_number());
  try {
    const auto out = os::open_file(draft, O_WRONLY | O_CREAT | O_EXCL);
    hasher sum;
    for (auto piece : pieces)
      while (!piece.empty()) {
        const auto slice = piece.first(std::min(4 * slice_bytes, piece.size()));
        write_ahead(out.get(), sum.bytes(), slice);
        sum.add(slice);
        piece = piece.subspan(slice.size());
      }
    sync(out.get(), file);
    fs::rename(draft, file);
    flush(folder);
    return sum.identity();
  } catch (const std::system_error& thrown) {
    ::unlink(draft.c_str());
    throw error{storage_failed{
        {}, fmt::format("cannot write {}: {}", file.string(), thrown.code().message())}};
  }
}

void write_durably(const path& file, std::string_view contents) {
  const auto piece = std::as_bytes(std::span{contents});
  write_durably(file, {&piece, 1});
}

void flush(const path& file) {
  on_disk([&] { sync(os::open_file(file, O_RDONLY).get(), file); });
}

void write_piece(const path& file, std::uint64_t offset, std::span<const std::byte> bytes) {
  on_disk([&] { write_ahead(os::open_file(file, O_WRONLY | O_CREAT).get(), offset, bytes); });
}

void make_folder(const path& folder) {
  on_disk([&] {
    if (!fs::create_directories(folder))
      return;
    fs::permissions(folder, fs::perms::owner_all);
    flush(folder / "..");
  });
}

std::vector<std::string> names_in(const path& folder) {
  return on_disk([&] {
    std::vector<std::string> names;
    if (fs::exists(folder))
      for (const auto& entry : fs::directory_iterator{folder})
        names.push_back(entry.path().filename());
    std::ranges::sort(names);
    return names;
  });
}

void remove_if(const path& folder, const std::function<bool(const std::string& name)>& unwanted) {
  for (const auto& name : names_in(folder))
    if (unwanted(name))
      on_disk([&] { fs::remove_all(folder / name); });
}

std::optional<std::string> contents_of(const path& file) {
  if (!on_disk([&] { return fs::exists(file); }))
    return std::nullopt;
  const mapped_file contents{file};
  std::string text(contents.bytes().size(), '\0');
  contents.copy(contents.bytes().data(), std::as_writable_bytes(std::span{text}));
  return text;
}

os::descriptor lock_folder(const path& folder, const char* holder) {
  if (folder.empty())
    refuse("a {} needs a directory of its own", holder);
  make_folder(folder);
  auto lock = on_disk([&] { return os::open_file(folder / "lock", O_RDWR | O_CREAT); });
  // On a file system without locks, the folder is used unchecked.
  if (auto range = whole_file();
      ::fcntl(lock.get(), F_OFD_SETLK, &range) != 0 && (errno == EAGAIN || errno == EACCES))
    refuse("a link or a node is already running in {}; give this {} a directory of its own",
           folder.string(), holder);
  return lock;
}

bool is_locked(const path& folder) {
  const os::descriptor lock{::open((folder / "lock").c_str(), O_RDONLY | O_CLOEXEC)};
  auto range = whole_file();
  return lock && (::fcntl(lock.get(), F_OFD_GETLK, &range) != 0 || range.l_type != F_UNLCK);
}

void write_record_bytes(const path& file, const std::string& message) {
  write_durably(file,
                fmt::format("{}{} {}\n", record_magic, format_version, hash_of(message)) + message);
}

std::optional<std::string> read_record_bytes(const path& file) {
  const auto contents = contents_of(file);
  if (!contents)
    return std::nullopt;
  const auto line = contents->substr(0, contents->find('\n'));
  if (const auto space = line.find(' ', record_magic.size());
      line.starts_with(record_magic) && space != line.npos && line.size() < contents->size()) {
    require_format(line.substr(record_magic.size(), space - record_magic.size()), file);
    auto message = contents->substr(line.size() + 1);
    if (line.substr(space + 1) == hash_of(message))
      return message;
  }
  throw error{storage_failed{{}, file.string() + " is damaged"}};
}

} // namespace roost::fl
