#pragma once

#include "actors/federation/errors.hpp"
#include "actors/os/memory/shared_memory.hpp"
#include "messages/wire/codec.hpp"

#include <roost/fl/tensors.hpp>

#include <filesystem>
#include <functional>
#include <optional>

// Files that outlast a crash. Failures throw `storage_failed`.

namespace roost::fl {

using path = std::filesystem::path;

/// The format version of every file that a link or a node keeps.
inline constexpr int format_version = 1;
/// Throws `version_mismatch` unless `found` is `format_version`.
void require_format(const std::string& found, const path& file);

/// A file mapped into memory. Nobody may write to it any more.
class mapped_file final : public array::storage {
public:
  explicit mapped_file(const path& file);

  [[nodiscard]] std::span<const std::byte> bytes() const { return mapping_.bytes(); }
  void copy(const std::byte* from, std::span<std::byte> to) const override;

private:
  os::descriptor file_;
  os::mapping mapping_;
};

/// Maps a file and reads all of it in, so that the thread which sends it waits for no disk.
std::shared_ptr<const mapped_file> map_resident(const path& file);

/// Names a file's contents. The hash guards against damage; against forgery there is TLS.
struct file_identity {
  std::string hash{};
  std::uint64_t bytes = 0;

  friend bool operator==(const file_identity&, const file_identity&) = default;
};

/// Whether a peer's text is a hash, and so may become part of a file's name.
bool is_hash(std::string_view text);
std::string hash_of(std::string_view text);
file_identity identify(const path& file);

/// Replaces the file in one step, and returns once it is on the disk.
file_identity write_durably(const path& file, std::span<const std::span<const std::byte>> pieces);
void write_durably(const path& file, std::string_view contents);
/// Returns once the file's contents, or the folder's names, are on the disk.
void flush(const path& file);
/// Adds a received piece to a file.
void write_piece(const path& file, std::uint64_t offset, std::span<const std::byte> bytes);

/// Makes a folder for its owner alone, and those above it.
void make_folder(const path& folder);
/// The names in a folder, sorted; none if there is no such folder.
std::vector<std::string> names_in(const path& folder);
void remove_if(const path& folder, const std::function<bool(const std::string& name)>& unwanted);
/// None if there is no such file.
std::optional<std::string> contents_of(const path& file);

/// Keeps other processes out of a folder for as long as the descriptor is open.
os::descriptor lock_folder(const path& folder, const char* holder);
bool is_locked(const path& folder);

/// A record is a line with the format's version and a hash, and then a Cap'n Proto message.
void write_record_bytes(const path& file, const std::string& message);
std::optional<std::string> read_record_bytes(const path& file);

template <class Record>
void write_record(const path& file, const Record& record) {
  write_record_bytes(file, wire::encoded(record));
}

template <class Record>
std::optional<Record> read_record(const path& file) {
  const auto bytes = read_record_bytes(file);
  if (!bytes)
    return std::nullopt;
  Record record;
  if (!decode(*bytes, record))
    throw error{storage_failed{{}, file.string() + " is damaged"}};
  return record;
}

} // namespace roost::fl
