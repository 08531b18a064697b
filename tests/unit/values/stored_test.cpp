// Journals and records hold encoded values and errors, so every release must read those of
// version 1. version-1.hex has a line for each: a value of every kind, an error of every kind, and
// a Python exception. Never write it again.

#include <roost/codec.hpp>
#include <roost/error.hpp>

#include <gtest/gtest.h>

#include <fstream>

namespace roost::stored {
namespace {

using namespace std::literals;

std::vector<std::string> stored_lines() {
  std::vector<std::string> all;
  std::ifstream file{FOLDER "/version-1.hex"};
  for (std::string line; std::getline(file, line);) {
    auto& bytes = all.emplace_back();
    for (std::size_t at = 0; at < line.size(); at += 2)
      bytes += static_cast<char>(std::stoi(line.substr(at, 2), nullptr, 16));
  }
  return all;
}

std::vector<error> listed_errors() {
  const error_context whom{{1, 2}, "function", "worker", "host", 3};
  const error cause = host_lost{whom, "cause"};
  return {task_failed{whom, "type", "text", "traceback", 4},
          memory_budget_exceeded{whom, 5'000'000'000, 6'000'000'000, true},
          time_limit_exceeded{whom, 1500ms},
          worker_crashed{whom, 9, 10, "tail", "reason"},
          environment_failed{whom, "reason", "tail"},
          serialization_failed{whom, "where", "expected", "found"},
          dependency_failed{whom, cause},
          unschedulable{whom, "needs", "offered", {"first", "second"}},
          workers_unavailable{whom, {{"id", "state", "reason", "tail"}}},
          gang_failed{whom, 11, cause},
          actor_died{whom, cause, 12},
          quorum_not_met{whom, {{"node", "reason"}}},
          version_mismatch{whom, "ours", "theirs", "peer"},
          limit_exceeded{whom, "what", 13, 14},
          wait_timed_out{whom, 2500ms, "reason"},
          cancelled{whom, "reason"},
          host_lost{whom, "reason"},
          data_lost{whom, "reason"},
          scheduler_lost{whom, "reason"},
          access_denied{whom, "reason"},
          invalid_request{whom, "reason"},
          storage_failed{whom, "reason"}};
}

std::span<const std::byte> bytes_of(std::string_view text) {
  return std::as_bytes(std::span{text});
}

std::string_view text_of(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

TEST(VersionOne, HasEveryFieldOfEveryError) {
  const auto lines = stored_lines();
  std::size_t place = 1;
  for (const auto& each : listed_errors())
    EXPECT_EQ(decode_error(lines.at(place++)), each);
}

TEST(VersionOne, HasAnExceptionObjectApartFromItsTraceback) {
  EXPECT_EQ(decode_error(stored_lines().back()),
            (task_failed{{}, "E", "why", "frames", {}, {"pickle"}}));
}

TEST(VersionOne, HasEveryKindOfValue) {
  const auto lines = stored_lines();
  value_decoder decoder{bytes_of(lines.front())};
  const auto items = decoder.root().tuple(12);
  EXPECT_TRUE(items[0].is_null());
  EXPECT_TRUE(items[1].boolean());
  EXPECT_EQ(items[2].integer(), INT64_MIN);
  EXPECT_EQ(items[3].unsigned_integer(), UINT64_MAX);
  EXPECT_EQ(items[4].floating(), 0.5);
  EXPECT_EQ(items[5].text(), std::string(4096, 't'));
  EXPECT_EQ(text_of(items[6].bytes()), "bytes");
  EXPECT_EQ(text_of(items[7].opaque()), "opaque");
  EXPECT_EQ(items[8].reference(), (object_id{1, 2}));
  EXPECT_EQ(items[9].map().key(0).integer(), 3);
  EXPECT_EQ(items[9].map().value(0).list().size(), 0U);
  EXPECT_EQ(items[10].kind(), value_kind::record);
  EXPECT_EQ(items[10].record().find("field").value().text(), "text");
  EXPECT_EQ(items[11].tensor().type, dtype::int16);
  EXPECT_EQ(items[11].tensor().shape.size(), 2U);
  EXPECT_EQ(text_of(items[11].tensor().bytes), "abcd");
}

} // namespace
} // namespace roost::stored
