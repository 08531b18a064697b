#include "actors/journal/disk.hpp"
#include "actors/journal/journal_file.hpp"
#include "actors/os/files.hpp"
#include "actors/os/process.hpp"

#include <gtest/gtest.h>

#include <filesystem>
#include <random>

namespace roost::journal {
namespace {

/// Sets a key of its own in each commit, and replaces a large value.
class scribbler final : public role {
public:
  static constexpr std::uint64_t commits = 60;
  static constexpr std::size_t value_bytes = 4 << 20;

  explicit scribbler(const std::string& folder) : disk_{open_state_directory(folder)} {}

  void start(hub& host) override { append(host, 1); }
  void opened(channel_id /*channel*/, const peer_info& /*peer*/) override {}
  void received(channel_id /*channel*/, wire::message&& /*message*/,
                std::span<const std::byte> /*payload*/) override {}
  void closed(channel_id /*channel*/, const error& /*reason*/) override {}
  std::optional<time_point> settle() override { return std::nullopt; }

private:
  void append(hub& host, std::uint64_t number) {
    changes next;
    next.put(table::objects, {1, number}, std::to_string(number));
    next.put(table::small_tables, {}, std::string(value_bytes, static_cast<char>(number)));
    disk_->append(host, next.seal(era_), [this, &host, number](const error& failure) {
      EXPECT_FALSE(failure) << failure;
      number < commits && !failure ? append(host, number + 1) : host.quit();
    });
  }

  std::unique_ptr<disk> disk_;
  std::uint64_t era_ = read(disk_->take_contents(), "new").era;
};

TEST(Tally, CallsForCompactionByWhatIsLiveAndNotByWhatIsWritten) {
  constexpr std::uint64_t mib = 1 << 20;
  const std::string value(10 * mib - entry_header_bytes, 'x');
  tally sizes;
  changes next;
  next.put(table::objects, {1, 1}, value);
  sizes.add(next.seal(1), 1);
  next.put(table::objects, {1, 1}, value);
  next.put(table::mail, {1, 1}, value);
  next.erase(table::objects, {1, 2});
  sizes.add(next.seal(1), 2);
  EXPECT_EQ(sizes.live_bytes(), 20 * mib);
  EXPECT_FALSE(sizes.is_ebbing());
  EXPECT_FALSE(sizes.calls_for_compaction(80 * mib));
  EXPECT_TRUE(sizes.calls_for_compaction(81 * mib));

  next.erase(table::objects, {1, 1});
  next.put(table::mail, {1, 1}, "");
  sizes.add(next.seal(1), 3);
  EXPECT_EQ(sizes.live_bytes(), entry_header_bytes);
  EXPECT_TRUE(sizes.is_ebbing());
  EXPECT_EQ(sizes.live_rows(), (std::vector<tally::live_row>{{3, table::mail, {1, 1}}}));
  EXPECT_FALSE(sizes.calls_for_compaction(32 * mib));
  EXPECT_TRUE(sizes.calls_for_compaction(33 * mib));
}

TEST(StateDirectory, CompactsItsJournalInUseAndLosesNothing) {
  const auto folder = testing::TempDir() + "roost-journal-" + std::to_string(os::random_number());
  {
    scribbler logic{folder};
    run_broker(logic, {});
  }
  // One value is live. Compaction begins at ten, and commits wait for it at fifteen.
  EXPECT_LT(std::filesystem::file_size(folder + "/journal"), 18 * scribbler::value_bytes);
  const auto bytes = open_state_directory(folder)->take_contents();
  const auto found = read(bytes, "compacted");
  EXPECT_EQ(found[table::objects].size(), scribbler::commits);
  for (const auto& [key, value] : found[table::objects])
    EXPECT_EQ(value, std::to_string(key.number));
  EXPECT_TRUE(found[table::small_tables].at({}) ==
              std::string(scribbler::value_bytes, scribbler::commits));
  std::filesystem::remove_all(folder);
}

class Compaction : public testing::Test {
protected:
  ~Compaction() override { std::filesystem::remove(path); }

  const std::string path =
      testing::TempDir() + "roost-journal-" + std::to_string(os::random_number());
  journal_file file{path};
  const std::uint64_t era = read(file.take_contents(), path).era;
};

TEST_F(Compaction, KeepsTheLastValueOfEachLiveRowAndNoOther) {
  std::mt19937_64 random{1}; // NOLINT(cert-msc*)
  std::map<table, std::map<object_id, std::string>> model;
  for (int round = 0; round < 12; ++round) {
    for (int commit = 0; commit < 6; ++commit) {
      changes next;
      for (int i = 0; i < 20; ++i) {
        const auto where = random() % 2 == 0 ? table::objects : table::mail;
        const object_id key{random() % 2, random() % 50};
        if (random() % 3 == 0) {
          next.erase(where, key);
          model[where].erase(key);
        } else {
          next.put(where, key, model[where][key] = std::to_string(random()));
        }
      }
      if (commit == 1)
        file.compact(); // The next commits are made beside it, or after it.
      file.append(next.seal(era));
    }
    file.await_compaction();
    const auto bytes = os::read_file(path).value_or("");
    const auto found = read(bytes, path);
    for (const auto& [where, rows] : model)
      ASSERT_EQ((std::map<object_id, std::string>{found[where].begin(), found[where].end()}), rows);
  }
}

TEST_F(Compaction, NamesDamageToALiveRowAndLeavesTheFile) {
  changes next;
  next.put(table::objects, {1, 1}, "value");
  file.append(next.seal(era));
  os::write_at(os::open_file(path, O_RDWR).get(), std::filesystem::file_size(path) - 1,
               std::as_bytes(std::span{"E", 1}));
  const auto damaged = os::read_file(path);
  file.compact();
  file.await_compaction();
  try {
    file.append(next.seal(era));
    ADD_FAILURE() << "it went unnoticed";
  } catch (const error& failure) {
    EXPECT_TRUE(failure.is<storage_failed>()) << failure;
    EXPECT_NE(failure.message().find("damaged in use, at byte 56"), std::string::npos) << failure;
  }
  EXPECT_EQ(os::read_file(path), damaged);
}

} // namespace
} // namespace roost::journal
