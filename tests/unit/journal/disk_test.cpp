#include "actors/journal/disk.hpp"
#include "actors/journal/format.hpp"
#include "actors/os/process.hpp"

#include <gtest/gtest.h>

#include <filesystem>

namespace roost::journal {
namespace {

/// Sets a key of its own in each commit, and replaces a large value.
class scribbler final : public role {
public:
  static constexpr std::uint64_t commits = 20;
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

TEST(StateDirectory, CompactsItsJournalInUseAndLosesNothing) {
  const auto folder = testing::TempDir() + "roost-journal-" + std::to_string(os::random_number());
  {
    scribbler logic{folder};
    run_broker(logic, {});
  }
  EXPECT_LT(std::filesystem::file_size(folder + "/journal"), 6 * scribbler::value_bytes);
  const auto bytes = open_state_directory(folder)->take_contents();
  const auto found = read(bytes, "compacted");
  EXPECT_EQ(found[table::objects].size(), scribbler::commits);
  EXPECT_EQ(found[table::objects].at({1, 1}), "1");
  EXPECT_TRUE(found[table::oddments].at({}) ==
              std::string(scribbler::value_bytes, scribbler::commits));
  std::filesystem::remove_all(folder);
}

} // namespace
} // namespace roost::journal
