#include "apps/roost/input/table.hpp"
#include "apps/roost/text/exit_status.hpp"
#include "apps/roost/text/spelling.hpp"

#include <gmock/gmock.h>

namespace roost::cli {
namespace {

using namespace testing;

/// Each row's argument, or the refusal.
std::vector<std::string> sweep(std::string text,
                               const std::string& pattern = "{model}/{learning_rate}",
                               const table_options& options = {}) {
  std::vector<std::string> out;
  try {
    table rows{{"the table", std::move(text)}, {pattern}, options};
    while (const auto row = rows.next())
      out.push_back(rows.arguments({pattern}, *row).at(0));
  } catch (const usage_error& failure) {
    out.emplace_back(failure.what());
  }
  return out;
}

auto refusal(const char* line, const char* cause) {
  return ElementsAre(AllOf(StartsWith(line), HasSubstr(cause)));
}

std::vector<std::string> sweep_with(const table_options& options, std::string text) {
  return sweep(std::move(text), "{model}/{learning_rate}", options);
}

TEST(Table, GivesTheSameRowsHoweverItWasSaved) {
  for (const auto* text : {
           "model,learning_rate\na b,0.1\nc,2\n",
           "learning_rate;model\n0.1;a b\n2;c\n",
           "sep=;\nmodel;learning_rate;\na b;0.1;\nc;2\n",
           "model\tlearning_rate\tnote, long; very\na b\t0.1\t\nc\t2\tx,y\n",
           "\"model\",\"learning_rate\"\n\"a b\",\"0.1\"\n \"c\" , 2\n",
           " Model , Learning Rate\n\na b , 0.1\n,\n \nc,2,,\n\n",
           "The \"sweep\", of May\n\"Model\n\nmodel,,\nmodel,learning_rate,x\na b,0.1,\nc,2,\n",
           "model,learning_rate\na b,0.1\nmodel,learning_rate\nc,2\n",
           ",model,learning_rate\n0,a b,0.1\n1,c,2\n",
           "# model,learning_rate\na b,0.1\n# model,learning_rate\nc,2\n",
           "# made in May\n#model\tlearning_rate\na b\t0.1\nc\t2\n",
           "#,model,learning_rate\n1,a b,0.1\n2,c,2\n",
           "# model learning_rate\n\"a b\" 0.1\nc   2\n",
           "\"model\"\t\"learning_rate\"\n\"one\"\t\"a b\"\t0.1\n\"two\"\t\"c\"\t2\n",
           "\"model\",\"learning_rate\"\n\"1\",\"a b\",0.1\n\"2\",\"c\",2\n",
           "\"model\" \"learning_rate\"\n\"1\" \"a b\" 0.1\n\"2\" \"c\" 2\n",
           "\"model\";\"learning_rate\"\n\"a b\";0.1;\n\"c\";2;\n",
       })
    EXPECT_THAT(sweep(text), ElementsAre("a b/0.1", "c/2")) << text;
}

TEST(Table, PassesCellsOnAsTheyAre) {
  EXPECT_THAT(sweep_with({.allow_empty = true},
                         "model,learning_rate\n\" a,\"\"b\"\"\n{model}\",007\n5\" disk,\n"),
              ElementsAre(" a,\"b\"\n{model}/007", "5\" disk/"));
  EXPECT_THAT(sweep("Model\na, b; c\nmodel\n", "{model} {print} {}"),
              ElementsAre("a, b; c {print} {}", "model {print} {}"));
  EXPECT_THAT(sweep("c,C\n1,2\n", "{C}{c}"), ElementsAre("21"));
  EXPECT_THAT(sweep("model,learning_rate\n"), IsEmpty());
}

TEST(Table, LosesNoRowsInSilenceToACellThatIsSpeltLikeAColumn) {
  EXPECT_THAT(sweep(",model,rate\n0,big,1\n1,Model,2\n2,small,3\n", "{model}"),
              ElementsAre("big", "Model", "small"));
  EXPECT_THAT(sweep("Model\n\nmodel,rate\na,1\n", "{model}"),
              refusal("line 3 ", "add --skip-line 1"));
  EXPECT_THAT(sweep("Model\n\nmodel,rate\na,1\n", "{model}", {.skipped_lines = {1}}),
              ElementsAre("a"));
  EXPECT_THAT(sweep("# by layer, model\nlayer,model\n1,a\n", "{model}"),
              refusal("line 2 ", "looks like a header"));
  EXPECT_THAT(sweep("model,learning_rate\na,1\nlearning_rate,model\n2,b\n"),
              refusal("line 3 ", "looks like a header"));
}

TEST(Table, LeavesAShellsVariableAlone) {
  EXPECT_THAT(sweep("path\na\n", "{path} ${PATH}"), ElementsAre("a ${PATH}"));
}

TEST(Table, NamesTheLineAndTheCause) {
  EXPECT_THAT(sweep("model,learning_rate\n\"a\nb\",1\n\nc,0,5\n"), refusal("line 5 ", "3 cells"));
  EXPECT_THAT(sweep("model,learning_rate\na,1\nTotal: 1\n"), refusal("line 3 ", "1 cell,"));
  EXPECT_THAT(sweep("model,learning_rate\n\"a,1\nb,2\n"), refusal("line 2 ", "never closed"));
  EXPECT_THAT(sweep("model,learning_rate\n\"a\"b,1\n"), refusal("line 2 ", "closing quote"));
  EXPECT_THAT(sweep("Model,MODEL\na,1\n"), refusal("line 1 ", "columns 1 and 2"));
  EXPECT_THAT(sweep("\nmodl,x\na,1\n"), refusal("line 2 ", "did you mean 'modl'?"));
  EXPECT_THAT(sweep("model\na\n", "{}"), refusal("--table", "names no column"));
}

TEST(Table, RefusesANameThatIsNoColumnUnlessItsBracesAreDoubled) {
  const std::string text = "model,Learning Rate\na,1\n";
  EXPECT_THAT(sweep(text, "{model}{learning_rat}"), refusal("line 1 ", "mean 'Learning Rate'?"));
  EXPECT_THAT(sweep(text, "{model}{Learnig Rate}"), refusal("line 1 ", "write {{Learnig Rate}}"));
  EXPECT_THAT(sweep(text, "{model}{learning_rate:.2f}"), refusal("line 1 ", "no column"));
  EXPECT_THAT(sweep(text, "{model} %{{http_code}} {print $1} {print x} {a..c}"),
              ElementsAre("a %{http_code} {print $1} {print x} {a..c}"));
}

TEST(Table, ReadsACommaInANumberOnlyAsItIsTold) {
  using enum comma_meaning;
  const auto cell = [](const std::string& written, comma_meaning meaning) {
    return sweep("model;learning_rate\na;" + written + '\n', "{learning_rate}",
                 {.commas = meaning});
  };
  for (const auto* each : {"0,5", "-1,5e-3", "1,000", "1.234,5", "1,234,567.5", "1 234,5", "2,5%"})
    EXPECT_THAT(cell(each, unknown), refusal("line 2 ", "--commas decimal")) << each;
  EXPECT_THAT(cell("-1,5e-3", decimal), ElementsAre("-1.5e-3"));
  EXPECT_THAT(cell("1.234,5", decimal), ElementsAre("1234.5"));
  EXPECT_THAT(cell("0.125", decimal), ElementsAre("0.125"));
  EXPECT_THAT(cell("1.234", decimal), refusal("line 2 ", "does not go with --commas"));
  EXPECT_THAT(cell("1,234,567.5", thousands), ElementsAre("1234567.5"));
  EXPECT_THAT(cell("0,5", thousands), refusal("line 2 ", "does not go with --commas"));
  EXPECT_THAT(cell("0,1", text), ElementsAre("0,1"));
  EXPECT_THAT(cell("64,64,32", unknown), ElementsAre("64,64,32"));
}

TEST(Table, DoesNotTakeDecimalCommasForRowNames) {
  EXPECT_THAT(sweep("model,learning_rate\n1,0,5\n2,0,7\n"), refusal("line 2 ", "3 cells"));
  EXPECT_THAT(sweep("model,learning_rate\n\"a\",0,5\n\"b\",0,7\n"), refusal("line 2 ", "3 cells"));
}

TEST(Table, RunsARowThatIsNotLikeDataOnlyWhenTold) {
  const std::string header = "model,learning_rate\n";
  for (const auto& [rows, line] :
       std::vector<std::pair<std::string, std::size_t>>{{"name,1/s\na,1\nb,3\n", 2},
                                                        {",[%]\na,1\nb,3\n", 2},
                                                        {"a,1\n#old,9\nb,3\n", 3},
                                                        {"a,1\nSubtotal:,1\nb,3\n", 3},
                                                        {"a,1\nb,3\nTOTAL,4\n", 4},
                                                        {"a,1\nb,3\nSum,4\n", 4},
                                                        {"a,1\nb,3\nAverage,2\n", 4},
                                                        {"a,1\nb,3\n,4\n", 4}}) {
    const auto advice = "--skip-line " + std::to_string(line) + " to leave it out, or --all-rows";
    EXPECT_THAT(sweep(header + rows), ElementsAre(HasSubstr(advice))) << rows;
    EXPECT_THAT(sweep_with({.skipped_lines = {line}}, header + rows), ElementsAre("a/1", "b/3"));
    EXPECT_THAT(sweep_with({.all_rows = true, .allow_empty = true}, header + rows), SizeIs(3));
  }
  EXPECT_THAT(sweep(header + "max,None\nsum,1\nmin,2\nmean,5\n"), SizeIs(4));
  EXPECT_THAT(sweep(header + "a,1\nb,\n"), refusal("line 3 ", "{learning_rate} is empty"));
}

TEST(Spelling, SuggestsOnlyWhatIsClose) {
  const std::vector<std::string_view> known{"trials", "time_limit", "integer"};
  EXPECT_EQ(suggestion("trails", known), "did you mean 'trials'?");
  EXPECT_EQ(suggestion("Time-Limit", known), "did you mean 'time_limit'?");
  EXPECT_EQ(suggestion("int", known), "did you mean 'integer'?");
  EXPECT_EQ(suggestion("colour", known), "the choices are trials, time_limit, integer");
}

} // namespace
} // namespace roost::cli
