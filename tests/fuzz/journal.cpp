// The scheduler's journal. What opens is the same after a compaction.

#include "actors/channel/session/framing.hpp"
#include "actors/journal/format.hpp"
#include "actors/journal/migration.hpp"
#include "tests/fuzz/harness.hpp"

#include <xxhash.h>

namespace roost::fuzz {
namespace {

constexpr std::uint64_t era = 7;
constexpr std::size_t commit_header_bytes = 24;

void open(std::string_view bytes) {
  journal::image found;
  try {
    found = journal::read(bytes, "input");
  } catch (const error& failure) {
    return require(failure.is<storage_failed>() || failure.is<version_mismatch>());
  }
  const auto compacted = journal::write(found);
  const auto again = journal::read(compacted, "compacted");
  require(found.torn_bytes < bytes.size() && again.era == found.era && again.torn_bytes == 0);
  for (const auto& [which, rows] : found.tables)
    require(again[which] == rows);
}

/// A search does not get past checksums, so this gives any entries the right ones.
std::string commit_of(std::string_view entries) {
  auto commit = journal::changes{}.seal(era);
  channel::store(&commit[4], std::uint64_t{entries.size()});
  channel::store(&commit[12], XXH3_64bits_withSeed(entries.data(), entries.size(), era));
  channel::store(&commit[20],
                 static_cast<std::uint32_t>(XXH3_64bits_withSeed(commit.data(), 20, era)));
  return commit.append(entries);
}

} // namespace

std::vector<std::string> seeds() {
  journal::changes some;
  some.put(journal::table::objects, {1, 2}, "kept");
  some.put(journal::table::peers, {3, 0}, "dropped");
  some.erase(journal::table::peers, {3, 0});
  const auto commit = some.seal(era);
  const auto entries = commit.substr(commit_header_bytes);
  require(commit_of(entries) == commit);
  return {journal::write({.era = era}) + commit + commit, entries, "python\n3.11\n7\n/a\n/b"};
}

void examine(std::string_view input) {
  open(input);
  open(journal::write({.era = era}) + commit_of(input));
  wire::task_spec of_version_1{.environment_text = std::string{input}};
  journal::migrate(of_version_1);
  require(of_version_1.environment_text.empty());
}

} // namespace roost::fuzz
