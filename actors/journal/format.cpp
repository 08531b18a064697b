#include "actors/journal/format.hpp"

#include "actors/base/counter_map.hpp"
#include "actors/channel/session/framing.hpp"

#include <roost/error.hpp>

#include <algorithm>
#include <array>
#include <utility>
#include <xxhash.h>

namespace roost::journal {

using channel::load;

namespace {

constexpr std::string_view file_magic = "RSTJ";
constexpr std::string_view commit_magic = "CMT1";
constexpr std::size_t expected_bytes_max = 8 << 20;
constexpr std::uint32_t erased = UINT32_MAX;

template <class Number>
void append(std::string& to, Number value) {
  to.resize(to.size() + sizeof value);
  channel::store(&to[to.size() - sizeof value], value);
}

std::uint64_t checksum(std::string_view bytes, std::uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

bool has_header(std::string_view bytes, std::uint64_t era) {
  return bytes.size() >= commit_header_bytes && bytes.starts_with(commit_magic) &&
         load<std::uint32_t>(&bytes[20]) ==
             static_cast<std::uint32_t>(checksum(bytes.substr(0, 20), era));
}

/// The entries of the commit at the start of `bytes`, if it is whole.
std::optional<std::string_view> commit_at(std::string_view bytes, std::uint64_t era) {
  if (!has_header(bytes, era))
    return std::nullopt;
  const auto length = load<std::uint64_t>(&bytes[4]);
  const auto entries = bytes.substr(commit_header_bytes, length);
  if (entries.size() != length || load<std::uint64_t>(&bytes[12]) != checksum(entries, era))
    return std::nullopt;
  return entries;
}

/// Whether anything shows that another commit was begun after the one at the start of `bytes`.
bool has_later_commit(std::string_view bytes, std::uint64_t era) {
  if (has_header(bytes, era))
    return load<std::uint64_t>(&bytes[4]) < bytes.size() - commit_header_bytes;
  for (auto at = bytes.find(commit_magic, 1); at != bytes.npos;
       at = bytes.find(commit_magic, at + 1))
    if (has_header(bytes.substr(at), era))
      return true;
  return false;
}

/// Where the last value of each key begins. Its length stands before it.
using values_by_table = std::map<table, counter_map<object_id, const char*>>;

/// Calls `take` for each entry. False if the entries are cut short.
template <class Take>
bool for_each_entry(std::string_view entries, const Take& take) {
  while (entries.size() >= entry_header_bytes) {
    const table where{load<std::uint32_t>(&entries.front())};
    const object_id key{load<std::uint64_t>(&entries[4]), load<std::uint64_t>(&entries[12])};
    const auto length = load<std::uint32_t>(&entries[20]);
    entries.remove_prefix(entry_header_bytes);
    if (length == erased) {
      take(where, key, std::optional<std::string_view>{});
      continue;
    }
    if (length > entries.size())
      return false;
    take(where, key, std::optional{entries.substr(0, length)});
    entries.remove_prefix(length);
  }
  return entries.empty();
}

bool gather(std::string_view entries, values_by_table& to) {
  return for_each_entry(entries, [&](table where, object_id key, auto value) {
    if (value)
      to[where][key] = value->data();
    else
      to[where].erase(key);
  });
}

[[noreturn]] void throw_damaged(const std::string& name, std::size_t offset) {
  throw error{storage_failed{{},
                             "the journal " + name + " is damaged at byte " +
                                 std::to_string(offset) +
                                 ", and has been left as it is. Restore it from a copy, or move it "
                                 "away to start without its work"}};
}

std::string& append_entry_header(std::string& to, table where, object_id key,
                                 std::uint32_t length) {
  std::array<char, entry_header_bytes> header{};
  channel::store(header.data(), static_cast<std::uint32_t>(where));
  channel::store(&header[4], key.origin);
  channel::store(&header[12], key.number);
  channel::store(&header[20], length);
  return to.append(header.data(), header.size());
}

/// Fills in the header of the commit that begins at `start` and runs to the end of `bytes`.
void fill_commit_header(std::string& bytes, std::size_t start, std::uint64_t era) {
  const auto entries = std::string_view{bytes}.substr(start + commit_header_bytes);
  std::string header{commit_magic};
  append(header, std::uint64_t{entries.size()});
  append(header, checksum(entries, era));
  append(header, static_cast<std::uint32_t>(checksum(header, era)));
  header.copy(&bytes[start], header.size());
}

} // namespace

std::size_t changes::begin_entry(table where, object_id key) {
  if (count_++ == 0)
    bytes_.assign(commit_header_bytes, '\0');
  return append_entry_header(bytes_, where, key, erased).size();
}

void changes::end_entry(std::size_t start) {
  channel::store(&bytes_[start - sizeof erased], static_cast<std::uint32_t>(bytes_.size() - start));
}

void changes::put(table where, object_id key, std::string_view value) {
  const auto start = begin_entry(where, key);
  bytes_ += value;
  end_entry(start);
}

void changes::erase(table where, object_id key) {
  begin_entry(where, key);
}

std::string changes::seal(std::uint64_t era) {
  if (std::exchange(count_, 0) == 0)
    bytes_.assign(commit_header_bytes, '\0');
  fill_commit_header(bytes_, 0, era);
  auto commit = std::exchange(bytes_, {});
  bytes_.reserve(std::min(commit.size() * 2, expected_bytes_max));
  return commit;
}

std::string file_header(std::uint64_t era, std::uint64_t generation) {
  std::string bytes{file_magic};
  append(bytes, format_version);
  append(bytes, era);
  append(bytes, generation);
  append(bytes, checksum(bytes, 0));
  return bytes;
}

std::optional<std::uint64_t> commit_bytes(std::string_view header, std::uint64_t era) {
  if (!has_header(header, era))
    return std::nullopt;
  return commit_header_bytes + load<std::uint64_t>(&header[4]);
}

bool is_intact(std::string_view commit, std::uint64_t era) {
  return commit_at(commit, era).has_value();
}

void for_each_change(
    std::string_view commit,
    const std::function<void(table, object_id, std::optional<std::string_view>)>& take) {
  for_each_entry(commit.substr(commit_header_bytes), take);
}

const image::rows& image::operator[](table which) const {
  static const rows none;
  const auto found = tables.find(which);
  return found == tables.end() ? none : found->second;
}

image read(std::string_view bytes, const std::string& name) {
  if (bytes.size() < file_header_bytes || !bytes.starts_with(file_magic))
    throw_damaged(name, 0);
  if (const auto version = load<std::uint32_t>(&bytes[4]); version < 1 || version > format_version)
    throw error{version_mismatch{
        {}, std::to_string(format_version), std::to_string(version), "the journal " + name}};
  if (load<std::uint64_t>(&bytes[24]) != checksum(bytes.substr(0, 24), 0))
    throw_damaged(name, 0);
  image whole{.era = load<std::uint64_t>(&bytes[8]), .generation = load<std::uint64_t>(&bytes[16])};
  values_by_table found;
  // The first commit was written atomically with the file, so it cannot be torn.
  for (auto at = file_header_bytes; at == file_header_bytes || at < bytes.size();) {
    const auto entries = commit_at(bytes.substr(at), whole.era);
    if (!entries && at > file_header_bytes && !has_later_commit(bytes.substr(at), whole.era)) {
      whole.torn_bytes = bytes.size() - at;
      break;
    }
    if (!entries || !gather(*entries, found))
      throw_damaged(name, at);
    at += commit_header_bytes + entries->size();
  }
  for (const auto& [which, values] : found) {
    auto& rows = whole.tables[which];
    for (const auto& [key, start] : values)
      rows.try_emplace(rows.end(), key, start, load<std::uint32_t>(start - sizeof erased));
  }
  return whole;
}

std::string write(const image& whole) {
  auto bytes = file_header(whole.era, whole.generation);
  auto size = file_header_bytes + commit_header_bytes;
  for (const auto& [which, rows] : whole.tables)
    for (const auto& [key, value] : rows)
      size += entry_header_bytes + value.size();
  bytes.reserve(size);
  bytes.append(commit_header_bytes, '\0');
  for (const auto& [which, rows] : whole.tables)
    for (const auto& [key, value] : rows)
      append_entry_header(bytes, which, key, static_cast<std::uint32_t>(value.size()))
          .append(value);
  fill_commit_header(bytes, file_header_bytes, whole.era);
  return bytes;
}

void throw_unreadable(table where, object_id key) {
  throw error{storage_failed{{},
                             "the journal's record " + to_string(key) + " of table " +
                                 std::to_string(static_cast<std::uint32_t>(where)) +
                                 " makes no sense"}};
}

} // namespace roost::journal
