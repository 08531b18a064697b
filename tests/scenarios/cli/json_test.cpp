#include "tests/scenarios/cli/shell.hpp"

#include <nlohmann/json.hpp>

#include <csignal>
#include <sstream>

namespace roost::cli {
namespace {

using namespace testing;
using json = nlohmann::ordered_json;

class Json : public Shell {
protected:
  std::vector<json> lines_of(const std::string& script, int status) {
    const auto result = run("ulimit -c 0; " + script);
    EXPECT_EQ(result.status, status) << result.err;
    std::vector<json> lines;
    std::istringstream text{result.out};
    for (std::string line; std::getline(text, line);)
      lines.push_back(json::parse(line));
    return lines;
  }

  /// The error of one command, which ran once.
  json error_of(const std::string& words) {
    const auto line = lines_of("roost run --json " + words, 1).at(0);
    EXPECT_EQ(line.at("ok"), false);
    EXPECT_EQ(line.at("attempts"), 1);
    EXPECT_NE(line.at("error").at("message"), "");
    return line.at("error");
  }
};

TEST_F(Json, HasALineATaskWithTheDocumentedFields) {
  auto lines = lines_of(
      R"(printf 'a\n\n"b"\n' | roost run --json --each - -- sh -c 'echo "$0"; echo e >&2')", 0);
  ASSERT_EQ(lines.size(), 2U);
  EXPECT_GT(lines[1].at("seconds"), 0);
  EXPECT_TRUE(lines[1].at("peak_bytes").is_number_unsigned());
  lines[1]["seconds"] = lines[1]["peak_bytes"] = 0;
  EXPECT_EQ(lines[1].at("directory"), canonical(folder).string());
  lines[1].erase("directory");
  EXPECT_EQ(lines[1].dump(), R"({"index":1,"input":"\"b\"","ok":true,"stdout":"\"b\"\n",)"
                             R"("stderr":"e\n","attempts":1,"seconds":0,"peak_bytes":0,)"
                             R"("command":"sh -c 'echo \"$0\"; echo e >&2'"})");
}

TEST_F(Json, CarriesTheExactBytesOfWhatIsNotUtf8) {
  const auto line = lines_of(R"(printf 'caf\xe9' | roost run --json --each - -- echo)", 0).at(0);
  EXPECT_EQ(line.at("input"), "caf\uFFFD");
  EXPECT_EQ(line.at("input_base64"), "Y2Fm6Q==");
  EXPECT_EQ(line.at("stdout"), "caf\uFFFD\n");

  const auto binary =
      lines_of("head -c 300000 /dev/urandom > data; roost run --json -- cat data", 0).at(0);
  EXPECT_TRUE(binary.at("input").is_null());
  EXPECT_TRUE(binary.at("stdout_base64") == run("base64 -w0 data").out);
}

TEST_F(Json, ReportsAnExitStatus) {
  const auto error = error_of("-- sh -c 'exit 3'");
  EXPECT_EQ(error.at("kind"), "task_failed");
  EXPECT_EQ(error.at("exit_code"), 3);
}

TEST_F(Json, ReportsASignal) {
  const auto error = error_of("-- sh -c 'kill -SEGV $$'");
  EXPECT_EQ(error.at("kind"), "worker_crashed");
  EXPECT_EQ(error.at("signal"), SIGSEGV);
}

TEST_F(Json, ReportsATimeLimit) {
  const auto error = error_of("--time-limit 200ms -- sleep 600");
  EXPECT_EQ(error.at("kind"), "time_limit_exceeded");
  EXPECT_EQ(error.at("limit_seconds"), 0.2);
}

TEST_F(Json, ReportsAMissingCommand) {
  const auto error = error_of(R"(-- $'no-such-\xff')");
  EXPECT_THAT(error.at("message").get<std::string>(),
              AllOf(HasSubstr("no-such-"), ContainsRegex("not found|No such file|not exist")));
}

TEST_F(Json, ReportsWhatCanNeverFit) {
  for (const std::string flags :
       {"--workers 2 --cpus 3", "--gpus 999", "--host-memory 1GiB --memory 2GiB"}) {
    const auto line = lines_of("roost run --json " + flags + " -- touch ran", 1).at(0);
    EXPECT_EQ(line.at("error").at("kind"), "unschedulable") << flags;
    EXPECT_NE(line.at("error").at("needs"), "") << flags;
  }
  EXPECT_FALSE(exists(folder / "ran"));
}

TEST_F(Json, ReportsTheMemoryOfACommand) {
  const auto error = error_of("--memory 64MiB -- dd if=/dev/zero of=/dev/null bs=256M count=999");
  EXPECT_EQ(error.at("kind"), "memory_budget_exceeded");
  EXPECT_EQ(error.at("budget_bytes"), 64 << 20);
  EXPECT_GT(error.at("peak_bytes"), 64 << 20);
}

TEST_F(Json, BlamesAChildsMemoryOnItsTaskAloneAndRunsEveryTaskOnce) {
  const auto lines = lines_of(R"(seq 0 40 | roost run --json --each - --memory 64MiB -- sh -c '
      echo {} >> runs; [ {} != 20 ] || dd if=/dev/zero bs=256M count=1 | sleep 600')",
                              1);
  ASSERT_EQ(lines.size(), 41U);
  for (int index = 0; index < 41; ++index) {
    EXPECT_EQ(lines[index].at("index"), index);
    EXPECT_EQ(lines[index].at("ok"), index != 20);
  }
  EXPECT_EQ(lines[20].at("error").at("kind"), "memory_budget_exceeded");
  EXPECT_EQ(run("sort -n runs | cmp - <(seq 0 40)").status, 0);
}

TEST_F(Json, CountsTheRunsOfABudgetThatGrows) {
  // Only a run that was stopped is followed by one that can end.
  const auto line = lines_of(R"(roost run --json --memory 64MiB --memory-max 1GiB -- sh -c '
      if mkdir first; then dd if=/dev/zero bs=90M count=1 | sleep 600; fi
      dd if=/dev/zero of=/dev/null bs=90M count=20')",
                             0)
                        .at(0);
  EXPECT_EQ(line.at("attempts"), 2);
}

TEST_F(Json, CountsRetriesAndKeepsTheLastOutput) {
  const auto lines = lines_of(R"(printf '2\n9\n' | roost run --json --each - --retries 2 -- sh -c '
      echo >> runs-{}; n=$(wc -l < runs-{}); echo "run $n"; [ $n = {} ]')",
                              1);
  ASSERT_EQ(lines.size(), 2U);
  EXPECT_EQ(lines[0].at("ok"), true);
  EXPECT_EQ(lines[0].at("attempts"), 2);
  EXPECT_EQ(lines[0].at("stdout"), "run 2\n");
  EXPECT_EQ(lines[1].at("ok"), false);
  EXPECT_EQ(lines[1].at("attempts"), 3);
  EXPECT_EQ(lines[1].at("stdout"), "run 3\n");
}

} // namespace
} // namespace roost::cli
