#include "actors/journal/disk.hpp"
#include "actors/journal/tally.hpp"
#include "actors/os/process.hpp"

#include <gtest/gtest.h>

#include <filesystem>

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
    next.put(table::oddments, {}, std::string(value_bytes, static_cast<char>(number)));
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
  sizes.add(image{.tables = {{table::objects, {{{1, 1}, value}}}}});
  changes next;
  next.put(table::objects, {1, 1}, value);
  next.put(table::mail, {1, 1}, value);
  next.erase(table::objects, {1, 2});
  sizes.add(next.seal(1));
  EXPECT_EQ(sizes.live_bytes(), 20 * mib);
  EXPECT_FALSE(sizes.calls_for_compaction(80 * mib));
  EXPECT_TRUE(sizes.calls_for_compaction(81 * mib));

  next.erase(table::objects, {1, 1});
  next.put(table::mail, {1, 1}, "");
  sizes.add(next.seal(1));
  EXPECT_EQ(sizes.live_bytes(), entry_header_bytes);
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
  EXPECT_TRUE(found[table::oddments].at({}) ==
              std::string(scribbler::value_bytes, scribbler::commits));
  std::filesystem::remove_all(folder);
}

} // namespace
} // namespace roost::journal
