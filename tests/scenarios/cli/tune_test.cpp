#include "tests/scenarios/cli/shell.hpp"

#include <nlohmann/json.hpp>

#include <csignal>
#include <sstream>

namespace roost::cli {
namespace {

using namespace testing;
using json = nlohmann::ordered_json;

std::vector<json> parse_lines(const std::string& text) {
  std::vector<json> objects;
  std::istringstream lines{text};
  for (std::string line; std::getline(lines, line);)
    objects.push_back(json::parse(line));
  return objects;
}

class Tune : public Shell {
protected:
  /// A grid over `n`, whose script gets that as $1 and can call `say EPOCH LOSS [MORE]`.
  void write_study(const std::string& script, const std::string& values,
                   const std::string& settings = "", const std::string& direction = "min") const {
    write("trial", R"(say() { echo "roost: {\"epoch\": $1, \"loss\": $2$3}"; })"
                   "\n" +
                       script);
    write("s.toml", "command = ['bash', 'trial', '{n}']\nmetric = 'loss'\ndirection = '" +
                        direction + "'\ntime_attribute = 'epoch'\nsearch = 'grid'\n" + settings +
                        "\n[space]\nn = { " + values + " }\n");
  }
};

TEST_F(Tune, FindsTheBestAndExportsItAndRunsNothingTwice) {
  write(
      "s.toml",
      R"(command = ["sh", "-c", 'echo $1 >> runs; echo noise; printf "roost: {\"loss\": $1}"', "sh", "{rate}"]
metric = "loss"
direction = "min"
trials = 20
seed = 1
memory = "1GiB"
[space]
rate = { real = [1e-4, 1], log = true }
)");
  const auto first = run("cd tmp; roost tune ../s.toml --json --csv ../t.csv --plot ../p.svg");
  ASSERT_EQ(first.status, 0) << first.err;
  const auto trials = parse_lines(first.out);
  ASSERT_THAT(trials, SizeIs(20));
  for (std::size_t number = 0; number < trials.size(); ++number) {
    EXPECT_EQ(trials[number]["trial"], number);
    EXPECT_EQ(trials[number]["outcome"], "completed");
    EXPECT_EQ(trials[number]["value"], trials[number]["params"]["rate"]);
  }
  EXPECT_EQ(std::ranges::count(read("t.csv"), '\n'), 21);
  EXPECT_THAT(read("p.svg"), AllOf(HasSubstr("Learning curves"), HasSubstr("Best so far")));

  const auto best = std::ranges::min(trials, {}, [](const json& x) { return x["value"]; });
  EXPECT_THAT(run("roost tune s.toml").out, HasSubstr("Best: trial " + best["trial"].dump() + ","));
  EXPECT_EQ(run("roost tune s.toml --show --json").out, first.out);
  EXPECT_EQ(run("wc -l < runs; ls s.*").out, "20\ns.db\ns.toml\n");

  const auto more = run("sed -i 's/= 20/= 22/' s.toml; roost tune s.toml --json");
  EXPECT_THAT(more.out, StartsWith(first.out));
  EXPECT_THAT(parse_lines(more.out), SizeIs(22));
  const auto changed = run("sed -i 's/1e-4/1e-3/' s.toml; roost tune s.toml");
  EXPECT_EQ(changed.status, 2);
  EXPECT_THAT(changed.err, HasSubstr("'rate' was { real = [0.0001, 1], log = true } and is"));
}

TEST_F(Tune, ResumesWithAnotherCommandOnlyWhenTold) {
  write_study("echo $1 >> runs; say 1 $1", "integer = [1, 3]", "trials = 1");
  ASSERT_EQ(run("roost tune s.toml").status, 0);
  const auto refused =
      run("sed -i 's/bash/sh/; s/trials = 1/trials = 2/' s.toml; roost tune s.toml");
  EXPECT_EQ(refused.status, 2);
  EXPECT_THAT(refused.err, HasSubstr("ran `bash trial {n}`, and the command is `sh trial {n}`"));
  EXPECT_EQ(read("runs"), "1\n");
  EXPECT_EQ(run("roost tune s.toml --allow-changed-command").status, 0);
  EXPECT_EQ(run("sed -i 's/trials = 2/trials = 3/' s.toml; roost tune s.toml").status, 0);
  EXPECT_EQ(read("runs"), "1\n2\n3\n");
}

TEST_F(Tune, PassesParametersOnlyInTheEnvironmentIfItsFileSaysSo) {
  write_study("echo $ROOST_PARAMS > seen; say 1 1", "choice = [7]", "reads_roost_params = true");
  EXPECT_EQ(run("sed -i 's/{n}//' s.toml; roost tune s.toml").status, 0);
  EXPECT_EQ(read("seen"), "{\"n\":7}\n");
}

TEST_F(Tune, ResumesAfterSigkillWithItsPruningState) {
  // The first trial is the best, so every other is pruned only if its rung is remembered.
  write_study(R"(echo $1 >> runs
                 if (($1 >= 10)) && [ ! -e resumed ]; then touch waits$1; await never; fi
                 say 1 $1; (($1 == 0)) || [ ! -e resumed ] || await never; say 2 $1)",
              "integer = [0, 19]", "scheduler = 'asha'\nreduction_factor = 50\nconcurrency = 1");
  const auto driver = start("exec roost tune s.toml");
  ASSERT_TRUE(eventually([&] { return exists(folder / "waits10"); }));
  ::kill(driver.pid, SIGKILL);
  finish(driver);
  ASSERT_TRUE(eventually([&] { return processes().empty(); }));

  const auto second = run("touch resumed; roost tune s.toml --json");
  EXPECT_EQ(second.status, 0) << second.err;
  const auto trials = parse_lines(second.out);
  ASSERT_THAT(trials, SizeIs(20));
  for (const auto& each : trials)
    EXPECT_EQ(each["outcome"], each["trial"] == 0 ? "completed" : "pruned") << each;
  EXPECT_EQ(run("sort -n runs | uniq -d; ls s.db*").out, "10\ns.db\n");
}

TEST_F(Tune, GivesEachKindOfBadTrialItsOwnOutcomeInEitherDirection) {
  for (const std::string direction : {"min", "max"}) {
    const std::string sign = direction == "min" ? "" : "-";
    const std::string superb = direction == "min" ? "-100" : "100";
    write_study("superb=" + superb + R"(
      case $1 in
        memory) say 1 $superb; tail /dev/zero ;;
        hang) say 1 $superb; exec sleep 1000 ;;
        crash) say 1 $superb; ulimit -c 0; kill -SEGV $$ ;;
        exit) say 1 $superb; echo 'no such data' >&2; exit 3 ;;
        nan) say 1 $superb; say 2 NaN; await never ;;
        silent) echo 'roost: {"los": 1}' ;;
        garbled) say 1 .5; await never ;;
        good) say 1 )" +
                    sign + "5; say 2 " + sign + R"(4 ;;
      esac)",
                "choice = ['memory', 'hang', 'crash', 'exit', 'nan', 'silent', 'garbled', 'good']",
                "memory = '64MiB'\ntime_limit = '5s'\nscheduler = 'asha'\nconcurrency = 1\n"
                "error_score = " +
                    superb,
                direction);
    const auto result = run("rm -f s.db; roost tune s.toml --json");
    EXPECT_EQ(result.status, 1);
    std::vector<std::string> ends;
    for (auto& each : parse_lines(result.out))
      ends.push_back(each["outcome"] == "failed" ? each["error"]["kind"] : each["outcome"]);
    EXPECT_THAT(ends, ElementsAre("memory_budget_exceeded", "time_limit_exceeded", "worker_crashed",
                                  "task_failed", "diverged", "invalid_request", "invalid_request",
                                  "completed"));
    EXPECT_THAT(result.out, AllOf(HasSubstr("the metric 'loss'; it reported 'los'"),
                                  HasSubstr("a report that cannot be read")));
    EXPECT_THAT(run("roost tune s.toml --show").out,
                AllOf(HasSubstr("Best: trial 7,"), HasSubstr("its last line: no such data")));
  }
}

TEST_F(Tune, ResumesACommandFromItsCheckpointAfterCtrlC) {
  write_study(R"(first=$(($(cat "${ROOST_CHECKPOINT:-/dev/null}") + 1)); echo $first >> starts
                 for ((e = first; e <= 4; ++e)); do
                   if ((e == 3 && first == 1)); then say 3 99; await never; fi
                   echo $e > saved$e; say $e $e ", \"checkpoint\": \"saved$e\""
                 done)",
              "constant = 1");
  const auto driver = start("exec roost tune s.toml &> log");
  ASSERT_TRUE(eventually([&] {
    return Value(run("roost tune s.toml --show --json").out, HasSubstr(R"("loss":99)"));
  }));
  ::kill(driver.pid, SIGINT);
  EXPECT_EQ(finish(driver).signal, SIGINT);

  const auto trial = json::parse(run("rm saved*; roost tune s.toml --json").out);
  EXPECT_EQ(read("starts"), "1\n3\n");
  EXPECT_EQ(trial["reports"].dump(), R"([{"epoch":1,"loss":1},{"epoch":2,"loss":2},)"
                                     R"({"epoch":3,"loss":3},{"epoch":4,"loss":4}])");
}

TEST_F(Tune, StopsWhenItsFirstTrialsAllFailAlikeAndRepeatsThemOnceMended) {
  write_study("echo $1 >> runs; ./fit && say 1 $1", "integer = [1, 50]");
  const auto broken = run("roost tune s.toml --workers 1");
  EXPECT_EQ(broken.status, 1);
  EXPECT_THAT(broken.err, HasSubstr("first 5 trials all failed in the same way"));
  EXPECT_THAT(broken.out, HasSubstr("./fit: No such file"));
  EXPECT_EQ(read("runs"), "1\n2\n3\n4\n5\n");
  EXPECT_THAT(run("ln -s /bin/true fit; roost tune s.toml").out, HasSubstr(": 50 completed\n"));
}

TEST_F(Tune, StopsAtItsTotalTimeAndCountsEarlierRuns) {
  write_study("await never", "integer = [1, 9]", "total_time = '1s'");
  EXPECT_THAT(run("roost tune s.toml").out, HasSubstr("No trial has completed"));
  write("trial", "touch ran");
  run("roost tune s.toml");
  EXPECT_FALSE(exists(folder / "ran"));
}

TEST_F(Tune, RefusesAWrongFileWithItsLineBeforeAnythingRuns) {
  const std::string good = "command = [\n'touch', 'ran',\n'{rate}']\nmetric = 'loss'\n\n"
                           "direction = 'min'\ntrials = 3\n[space]\nrate = { real = [0.5, 1] }\n";
  const std::vector<std::array<std::string, 4>> cases{
      {"[0.5, 1]", "[2, 1]", "line 9 ", "low bound, 2, above its high bound, 1"},
      {"[0.5, 1]", "[0, 1], log = true", "line 9 ", "above zero, not 0"},
      {"[0.5, 1]", "[0.5, inf]", "line 9 ", "not a finite number"},
      {"[0.5, 1]", "['a', 1]", "line 9 ", "needs two numbers"},
      {"real", "integer", "line 9 ", "whole numbers"},
      {"real", "rael", "line 9 ", "did you mean 'real'?"},
      {"{ real = [0.5, 1] }", "[0.5, 1]", "line 9 ", "say what the list"},
      {"[space]", "search = 'grid'\n[space]", "line 10 ", "number of points"},
      {"[space]", "[space]\nseed = 1", "line 9 ", "Move it above"},
      {"trials", "trails", "line 7 ", "no key 'trails'; did you mean 'trials'?"},
      {"trials = 3", "trials = 0", "line 7 ", "whole number from 1"},
      {"trials = 3", "memory = 1GiB", "line 7 ", "goes in quotes"},
      {"trials = 3", "time_limit = '12:00'", "line 7 ", "time_limit"},
      {"trials = 3", "time_limit = 0", "line 7 ", "more than zero"},
      {"trials = 3", "time_limit = 1e30", "line 7 ", "at most 100 years"},
      {"trials = 3", "total_time = inf", "line 7 ", "is not a time"},
      {"{rate}'", "{rate:.2f}'", "line 3 ", "{rate:.2f}, which is not in the search space"},
      {"{rate}'", "${rate}'", "line 9 ", "the command has no {rate}"},
      {"trials = 3", "min_time = 2", "line 7 ", "no effect without scheduler"},
      {"trials = 3", "", "'s.toml'", "never ends"},
      {"{rate}'", "{rat}'", "line 3 ", "{rat}, which is not in the search space"},
      {"'min'", "'up'", "line 6 ", "min, max"},
      {"metric = 'loss'", "", "'s.toml'", "'metric' is missing"},
  };
  for (const auto& [from, to, place, cause] : cases) {
    write("s.toml", std::string{good}.replace(good.find(from), from.size(), to));
    const auto result = run("roost tune s.toml");
    EXPECT_EQ(result.status, 2) << to;
    EXPECT_THAT(result.err, AllOf(StartsWith("roost: " + place), HasSubstr(cause)));
  }
  write("s.toml", good);
  EXPECT_THAT(run("roost tune s.toml --csv no/t.csv").err, HasSubstr("cannot write 'no/t.csv'"));
  EXPECT_THAT(run("roost tune s.toml --plot s.toml").err, HasSubstr("would overwrite"));
  EXPECT_EQ(run("ls").out, "s.toml\ntmp\n");
}

TEST_F(Tune, ReadsItsFileAndATableAsWindowsSavesThem) {
  write_study("say 1 $1", "choice = [7]");
  write("t.csv", "Runs\n\n Name ;Rate\n\"\xC3\xA4;b\";0.5\n;\nc;2");
  const auto result = run(R"(for f in s.toml t.csv; do
                               sed 's/$/\r/' $f | head -c -1 | iconv -f utf-8 -t utf-16 > w$f; done
                             roost tune ws.toml --json
                             roost run --table wt.csv --json -- echo {name} -r{rate})");
  const auto lines = parse_lines(result.out);
  ASSERT_THAT(lines, SizeIs(3)) << result.err;
  EXPECT_EQ(lines[0]["value"], 7);
  EXPECT_EQ(lines[1]["stdout"], "\xC3\xA4;b -r0.5\n");
  EXPECT_EQ(lines[2]["input"], "c;2");
  EXPECT_EQ(lines[2]["row"], json::parse(R"({"Name": "c", "Rate": "2"})"));
}

TEST_F(Tune, RunsNoRowOfATableWithABadOne) {
  write("t.csv", "a,b\nran,1\n\nx\n");
  const auto result = run("roost run --table t.csv -- touch {a}");
  EXPECT_EQ(result.status, 2);
  EXPECT_THAT(result.err, StartsWith("roost: line 4 of 't.csv'"));
  EXPECT_FALSE(exists(folder / "ran"));
}

TEST_F(Tune, RunsATableAsItsFlagsExplainIt) {
  write("t.csv", "a;b\nname;mg\nx;0,5\ny;\nTotal;0,5\n");
  const auto result = run("roost run --table t.csv --commas decimal --skip-line 2 --skip-line 5 "
                          "--allow-empty -- echo {a}={b}");
  EXPECT_EQ(result.out + result.err, "x=0.5\ny=\n");
}

TEST_F(Tune, ShowsALiveTableOnATerminal) {
  write_study("say 3 0.$1; (($1 == 1)) || await go", "integer = [1, 2]");
  const auto driver = start("SHELL=$BASH script -qefc 'roost tune s.toml' screen");
  EXPECT_TRUE(eventually([&] {
    return Value(read("screen"), ContainsRegex("1/2 trials.*completed +0.1 +3 +1 +best\r\n"
                                               "1 +running +0.2 +3 +2\r\n"));
  })) << read("screen");
  write("go", "");
  EXPECT_EQ(finish(driver).status, 0);
  EXPECT_THAT(read("screen"), HasSubstr("A\x1b[J2 trials in"));
}

} // namespace
} // namespace roost::cli
