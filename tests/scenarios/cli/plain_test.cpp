#include "tests/scenarios/cli/shell.hpp"

namespace roost::cli {
namespace {

using namespace testing;

using Usage = Shell;
using Each = Shell;
using Output = Shell;

TEST_F(Usage, HelpHasExamplesAndVersionHasANumber) {
  const auto help = run("roost --help && roost run --help && roost --version");
  EXPECT_EQ(help.status, 0);
  EXPECT_THAT(help.out, AllOf(HasSubstr("--memory-max SIZE"), HasSubstr("Examples:"),
                              ContainsRegex("roost [0-9]+\\.[0-9]+\\.[0-9]+\n$")));
}

TEST_F(Usage, MistakesAreNamedAndNothingRuns) {
  const std::pair<std::string, std::string> mistakes[] = {
      {"", "give a subcommand"},
      {"fly", "no subcommand 'fly'"},
      {"run", "no command to run"},
      {"run touch ran", "goes after --"},
      {"run --wrokers 2 -- touch ran", "no option '--wrokers'"},
      {"run --workers -- touch ran", "--workers"},
      {"run --workers 0 -- touch ran", "--workers: '0'"},
      {"run --retries -1 -- touch ran", "--retries: '-1'"},
      {"run --cpus 0 -- touch ran", "--cpus: '0'"},
      {"run --gpus some -- touch ran", "--gpus: 'some'"},
      {"run --memory lots -- touch ran", "--memory: "},
      {"run --host-memory 0 -- touch ran", "--host-memory: "},
      {"run --memory 2g --memory-max 1g -- touch ran", "--memory-max (1 GiB) is less"},
      {"run --time-limit 0 -- touch ran", "--time-limit: must be more than zero"},
      {"run --time-limit 1e30 -- touch ran", "at most 100 years"},
      {"run --commas decimal -- touch ran", "need --table"},
      {"run --allow-changed-command -- touch ran", "needs --resume"},
      {"run --time-limit 12:00 -- touch ran", "--time-limit: "},
      {"run --each absent -- touch ran", "'absent': No such file"},
      {"run --each tmp -- touch ran", "'tmp' is a directory"},
  };
  for (const auto& [words, complaint] : mistakes)
    EXPECT_THAT(run("roost " + words), FieldsAre(2, 0, "", HasSubstr(complaint), _)) << words;
  EXPECT_FALSE(exists(folder / "ran"));
}

TEST_F(Usage, WithoutEachTheCommandRunsOnceInTheCallersFolderWithItsWordsUntouched) {
  EXPECT_THAT(run(R"(roost run -- sh -c 'pwd; printf "<%s>" "$@" >&2' sh {} '' --json -- '$x *')"),
              FieldsAre(0, 0, folder.string() + "\n", "<{}><><--json><--><$x *>", _));
}

TEST_F(Each, PutsTheLineInArgumentsAndInTheProgramsName) {
  write("list", "a b\n{}\n$(touch ran)\n");
  EXPECT_EQ(run("roost run --each list -- echo '<{}>' '{x}'").out,
            "<a b> {x}\n<{}> {x}\n<$(touch ran)> {x}\n");
  EXPECT_EQ(run("echo ec | roost run --each - -- {}ho hello").out, "hello\n");
  EXPECT_EQ(run("seq 2 | roost run --each - -- echo last:").out, "last: 1\nlast: 2\n");
}

TEST_F(Each, ReadsAFileSavedOnWindows) {
  EXPECT_THAT(run(R"(printf '\xff\xfea\0\r\0\n\0\r\0\n\0\xe9\0' > list
                     roost run --each list -- echo '<{}>')"),
              FieldsAre(0, 0, "<a>\n<é>\n", "", _));
}

TEST_F(Each, SaysThatAnEmptyInputIsEmpty) {
  EXPECT_THAT(run("echo | roost run --each - -- false"),
              FieldsAre(0, 0, "", "roost: nothing to run: standard input is empty or blank\n", _));
}

TEST_F(Each, ReportsWhatRanBeforeABadLine) {
  EXPECT_THAT(run(R"(printf 'a\nb\nc\0\nd\n' | roost run --each - -- echo)"),
              FieldsAre(2, 0, "a\nb\n", HasSubstr("line 3 of standard input has a NUL"), _));
  EXPECT_THAT(run(R"({ echo a; tr '\0' x < /dev/zero; } | roost run --each - -- echo)"),
              FieldsAre(2, 0, "a\n", HasSubstr("line 2 of standard input is longer"), _));
}

TEST_F(Each, AnswersEachLineOfASlowPipeBeforeTheNextArrives) {
  EXPECT_THAT(run(R"({ echo a; await saw-a; echo b; await saw-b; } | roost run --each - -- echo |
                       while read -r line; do echo "$line"; touch "saw-$line"; done)"),
              FieldsAre(0, 0, "a\nb\n", "", _));
}

TEST_F(Each, StartsALateLineWhileAnEarlierTaskRuns) {
  EXPECT_THAT(run(R"({ echo 'touch a; await b'; await a; echo 'touch b'; } |
                       roost run --each - --workers 2 -- bash -c)"),
              FieldsAre(0, 0, "", "", _));
}

TEST_F(Output, OfTasksThatOverlapStaysWholeApartAndInOrder) {
  write("list", "echo a1; echo A1 >&2; touch a; await b; echo a2; echo A2 >&2\n"
                "await a; echo b1; echo B1 >&2; touch b\n");
  EXPECT_THAT(run("roost run --each list --workers 2 -- bash -c"),
              FieldsAre(0, 0, "a1\na2\nb1\n", "A1\nA2\nB1\n", _));
}

TEST_F(Output, OfManyTasksWaitsBehindASlowFirstOneWithoutStallingThem) {
  EXPECT_THAT(run(R"(set -o pipefail; ulimit -n 100
      seq 1000 | roost run --each - --workers 2 -- bash -c '
        case {} in 1) await last;; 1000) touch last;; esac; echo {}' | cmp - <(seq 1000))"),
              FieldsAre(0, 0, "", "", _));
}

TEST_F(Output, KeepsEveryByte) {
  EXPECT_THAT(run(R"(head -c 9000000 /dev/urandom > a; head -c 70000 /dev/urandom > b
                     printf 'a\nb\na\n' | roost run --each - -- cat | cmp - <(cat a b a) &&
                     roost run -- cat a | cmp - a)"),
              FieldsAre(0, 0, "", "", _));
}

TEST_F(Output, OfASingleCommandAppearsWhileItRuns) {
  EXPECT_THAT(run(R"(roost run -- bash -c 'echo early; await seen; echo late' |
                       while read -r line; do echo "$line"; touch seen; done)"),
              FieldsAre(0, 0, "early\nlate\n", "", _));
}

TEST_F(Output, IsThatOfTheLastAttemptEvenIfItIsEmpty) {
  EXPECT_THAT(run(R"(roost run --retries 1 -- sh -c '
                       if mkdir a 2> /dev/null; then seq 99999; echo bad >&2; exit 1; fi; echo ok')"),
              FieldsAre(0, 0, "ok\n", "", _));
  EXPECT_THAT(run("roost run --retries 1 -- sh -c '! mkdir -v b 2> /dev/null'"),
              FieldsAre(0, 0, "", "", _));
}

TEST_F(Output, EndsWithFailuresByKindOnALineOfTheirOwn) {
  write("list", "true\nexit 3 # \x1B[2J\nkill -SEGV $$\nprintf unfinished >&2; exit 4\n");
  const auto result = run("ulimit -c 0; roost run --each list -- sh -c");
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(result.err,
              AllOf(StartsWith("unfinished\nroost: 3 of 4 tasks failed\n  2 task_failed\n"
                               "    'exit 3 # \\x1b[2J': "),
                    HasSubstr("\n  1 worker_crashed\n"), Not(HasSubstr("\x1B"))));
}

TEST_F(Output, ThatCannotBeWrittenIsAnError) {
  for (const std::string flags : {"", "--json"})
    EXPECT_THAT(run("roost run " + flags + " -- echo hello > /dev/full"),
                FieldsAre(1, 0, "", HasSubstr("cannot write to standard output: No space"), _));
  EXPECT_THAT(run("roost run -- echo hello >&-"),
              FieldsAre(1, 0, "", HasSubstr("cannot write to standard output"), _));
}

TEST_F(Output, ThatTheDiskCannotHoldFailsItsTaskAlone) {
  if (run("unshare -Urm mount -t tmpfs none tmp").status != 0)
    GTEST_SKIP() << "a small file system needs user namespaces";
  write("list", "3\n2000000\n2\n");
  const auto result = run(R"(unshare -Urm bash -c 'mount -t tmpfs -o size=1m none tmp &&
                               exec roost run --each list -- seq')");
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(result.out, AllOf(StartsWith("1\n2\n3\n"), EndsWith("1\n2\n")));
  EXPECT_THAT(result.err, AllOf(HasSubstr("1 of 3 tasks failed\n  1 storage_failed\n    '2000000'"),
                                HasSubstr("No space left"), HasSubstr("TMPDIR")));
}

} // namespace
} // namespace roost::cli
