#include "tests/scenarios/cli/shell.hpp"

#include <csignal>

namespace roost::cli {
namespace {

using namespace testing;

/// `again` runs the lines of `list`. Each notes its run in `ran`, and fails if `bad-LINE` exists.
class Resume : public Shell {
protected:
  shell_result again(const std::string& flags = "") {
    return run(": > ran; roost run --workers 1 --each list --resume done " + flags +
               R"( -- sh -c 'echo "$0" >> ran; echo "$0"; [ ! -e "bad-$0" ]')");
  }

  static std::string line(const std::string& input, const char* ok = "true") {
    return R"({"index":0,"input":")" + input + R"(","ok":)" + ok + "}";
  }
};

TEST_F(Resume, RerunsOnlyWhatHasNotSucceededUnderItsOwnIndex) {
  write("list", "a\nb\nc\n");
  write("bad-b", "");
  EXPECT_EQ(again().status, 1);
  EXPECT_EQ(read("ran"), "a\nb\nc\n");

  run("rm bad-b");
  const auto second = again("--json");
  EXPECT_EQ(second.status, 0);
  EXPECT_EQ(read("ran"), "b\n");
  EXPECT_THAT(second.out, StartsWith(R"({"index":1,"input":"b","ok":true,"stdout":"b\n",)"));
  EXPECT_THAT(read("done"), AllOf(HasSubstr(R"("input":"b","ok":false)"), EndsWith(second.out)));
  EXPECT_THAT(second.err, HasSubstr("skipped 2 of 3 inputs"));

  const auto third = again();
  EXPECT_EQ(third.status, 0);
  EXPECT_EQ(read("ran") + third.out, "");
  EXPECT_THAT(third.err, AllOf(HasSubstr("skipped 3 of 3 inputs"), Not(HasSubstr("empty"))));
}

TEST_F(Resume, LetsNoSuccessStandForOtherWork) {
  write("list", "a\n");
  write("xy.csv", "x,y\n1,2\n");
  write("yx.csv", "y,x\n1,2\n");
  const std::string each = "roost run --each $top/list --resume $top/done ";
  for (const auto& [first, second, words] : std::vector<std::array<std::string, 3>>{
           {each + "-- echo 1", each + "-- echo 2", "command `echo 1`, and this run has `echo 2`"},
           {each + "-- echo a b", each + "-- echo 'a b'", "this run has `echo 'a b'`"},
           {each + R"(-- echo $'\xe8')", each + R"(-- echo $'\xe9')", "command_base64"},
           {each + "-- pwd", "cd /; " + each + "-- pwd", "directory"},
           {each + "-- echo", each + "--gang 2 -- echo", "gang"},
           {"roost run --json -- echo 1 > done", "roost run --resume done -- echo 2", "command"},
           {"roost run --table xy.csv --resume done --commas text -- echo {x}",
            "roost run --table xy.csv --resume done --commas decimal -- echo {x}", "commas"},
           {"roost run --table xy.csv --resume done -- echo {x}",
            "roost run --table yx.csv --resume done -- echo {x}", "columns"}}) {
    ASSERT_EQ(run("rm -f done; top=$PWD; " + first).status, 0) << first;
    const auto before = read("done");
    const auto end = run("top=$PWD; " + second);
    EXPECT_EQ(end.status, 2) << second;
    EXPECT_THAT(end.err, AllOf(HasSubstr(words), HasSubstr("--allow-changed-command")));
    EXPECT_EQ(end.out + read("done"), before);
  }
}

TEST_F(Resume, TakesAnotherCommandAfterFailuresOrWhenTold) {
  const auto end = run(R"(
    echo a | roost run --each - --resume done -- ehco
    echo a | roost run --each - --resume done --retries 1 -- echo first
    printf 'a\nb\n' | roost run --each - --resume done --allow-changed-command -- echo second)");
  EXPECT_EQ(end.out, "first a\nsecond b\n") << end.err;
}

TEST_F(Resume, OpensAFileWhoseLinesNameNoCommand) {
  write("list", "a\nb\n");
  write("done", R"({"index":0,"input":"a","ok":true,"stdout":"a\n","stderr":"","attempts":1,)"
                R"("seconds":0.001284,"peak_bytes":11812864})"
                "\n");
  EXPECT_EQ(again().status, 0);
  EXPECT_EQ(read("ran"), "b\n");
}

TEST_F(Resume, KnowsInputsByTheirBytesAndCountsRepeats) {
  write("list", "a\ncaf\xe9\na\n");
  again();
  write("list", "new\na\ncaf\xe8\na\ncaf\xe9\na\n");
  EXPECT_EQ(again().status, 0);
  EXPECT_EQ(read("ran"), "new\ncaf\xe8\na\n");
}

TEST_F(Resume, KeepsWhatEndedBehindASlowTaskThroughSigkill) {
  write("list", "slow\nb\nc\n");
  const auto first = start(R"(exec roost run --workers 2 --each list --resume done -- \
    sh -c '[ "$0" != slow ] || sleep 600')");
  EXPECT_TRUE(eventually([&] { return std::ranges::count(read("done"), '\n') == 2; }));
  ::kill(first.pid, SIGKILL);
  EXPECT_EQ(finish(first).signal, SIGKILL);
  EXPECT_EQ(again("--allow-changed-command").status, 0);
  EXPECT_EQ(read("ran"), "slow\n");
}

TEST_F(Resume, DropsATornLastLineAndEndsAWholeOne) {
  write("list", "a\nb\n");
  for (const auto& tail : {std::string{"{"}, line("b").substr(0, 22), line("b").substr(0, 30),
                           line("\xC3\xA9").substr(0, 21), std::string(9, '\0'),
                           line("b").substr(0, 15) + std::string(9, '\0')}) {
    write("done", line("a") + '\n' + tail);
    EXPECT_EQ(again().status, 0);
    EXPECT_EQ(read("ran"), "b\n");
    EXPECT_THAT(read("done"), StartsWith(line("a") + '\n' + R"({"index":1,"input":"b","ok":true)"));
  }
  write("done", "\xEF\xBB\xBF" + line("b", "false") + "\r\n\r\n" + line("a"));
  EXPECT_EQ(again().status, 0);
  EXPECT_EQ(read("ran"), "b\n");
  EXPECT_THAT(read("done"), HasSubstr(line("a") + '\n' + R"({"index":1)"));
}

TEST_F(Resume, RefusesAnotherKindOfFileAndLeavesItAlone) {
  write("list", "a\n");
  for (const auto& [text, place] : std::vector<std::pair<std::string, std::string>>{
           {line("a") + "\n{\"index\":1,\n" + line("b") + '\n', "line 2 of 'done'"},
           {"my notes", "line 1"},
           {line("a") + '\r' + line("b") + '\r', "line 1"},
           {R"({"input":"a","ok":"yes"})"
            "\n",
            "line 1"},
           {"[1]\n", "line 1"},
           {std::string(9, '\0'), "line 1"}}) {
    write("done", text);
    const auto end = again();
    EXPECT_EQ(end.status, 2);
    EXPECT_THAT(end.err, HasSubstr(place));
    EXPECT_EQ(read("done"), text);
    EXPECT_EQ(read("ran"), "");
  }
}

TEST_F(Resume, RefusesWhatItCannotKeepToItself) {
  for (const auto& [script, words] : std::vector<std::pair<std::string, std::string>>{
           {"flock done roost run --resume done -- true", "another 'roost run'"},
           {"roost run --json --resume done -- true >> done", "send the output elsewhere"},
           {"roost run --resume - -- true", "not a regular file"},
           {"roost run --resume /dev/null -- true", "not a regular file"},
           {"roost run --resume no/where -- true", "No such file"}}) {
    const auto end = run(script);
    EXPECT_EQ(end.status, 2) << script;
    EXPECT_THAT(end.err, HasSubstr(words));
  }
}

TEST_F(Resume, StopsWhenTheFileCannotGrowAndGoesOnLater) {
  write("list", "a\nb\n");
  const auto first = run(R"((ulimit -f 20000; roost run --workers 1 --each list \
    --resume done -- sh -c '[ "$0" = a ] || head -c 5000000 /dev/zero' > /dev/null))");
  EXPECT_EQ(first.status, 1);
  EXPECT_THAT(first.err, HasSubstr("cannot write 'done'"));
  EXPECT_EQ(again("--allow-changed-command").status, 0);
  EXPECT_EQ(read("ran"), "b\n");
}

TEST_F(Resume, WorksForOneCommandAndForATable) {
  write("runs.csv", "x,y\n1,a\n2,b\n");
  const auto end = run(R"(
    for i in 1 2; do roost run --resume one -- echo once; done
    roost run --table runs.csv --resume rows -- test {x} = 1
    roost run --table runs.csv --resume rows --json --allow-changed-command -- true {x} | cut -d, -f1-5
    grep -c '"stdout":"once' one)");
  EXPECT_EQ(end.out, "once\n"
                     R"({"index":1,"input":"2,b","row":{"x":"2","y":"b"})"
                     "\n1\n")
      << end.err;
}

} // namespace
} // namespace roost::cli
