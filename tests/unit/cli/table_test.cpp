#include "apps/roost/parts/exit_status.hpp"
#include "apps/roost/parts/spelling.hpp"
#include "apps/roost/parts/table.hpp"

#include <gmock/gmock.h>

namespace roost::cli {
namespace {

using namespace testing;

/// Each row's argument, or the refusal; and then the warnings.
std::vector<std::string> sweep(std::string text,
                               const std::string& pattern = "{model}/{learning_rate}") {
  std::vector<std::string> out;
  try {
    table rows{{"the table", std::move(text)}, {pattern}};
    while (const auto row = rows.next())
      out.push_back(rows.arguments({pattern}, *row).at(0));
    out.insert(out.end(), rows.warnings().begin(), rows.warnings().end());
  } catch (const usage_error& failure) {
    out.emplace_back(failure.what());
  }
  return out;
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
       })
    EXPECT_THAT(sweep(text), ElementsAre("a b/0.1", "c/2")) << text;
}

TEST(Table, PassesCellsOnAsTheyAre) {
  EXPECT_THAT(sweep("model,learning_rate\n\" a,\"\"b\"\"\n{model}\",007\n5\" disk,\n"),
              ElementsAre(" a,\"b\"\n{model}/007", "5\" disk/",
                          HasSubstr("line 4 of the table: {learning_rate} is empty")));
  EXPECT_THAT(sweep("Model\na, b; c\nmodel\n", "{model} {print} {}"),
              ElementsAre("a, b; c {print} {}", "model {print} {}"));
  EXPECT_THAT(sweep("c,C\n1,2\n", "{C}{c}"), ElementsAre("21"));
  EXPECT_THAT(sweep("model,learning_rate\n"), IsEmpty());
}

TEST(Table, LosesNoRowsInSilenceToACellThatIsSpeltLikeAColumn) {
  EXPECT_THAT(sweep(",model,rate\n0,big,1\n1,Model,2\n2,small,3\n", "{model}"),
              ElementsAre("big", "Model", "small"));
  EXPECT_THAT(sweep("Model\n\nmodel,rate\na,1\n", "{model}"),
              ElementsAre("a", HasSubstr("line 3 of the table is taken for the header")));
}

TEST(Table, LeavesAShellsVariableAlone) {
  EXPECT_THAT(sweep("path\na\n", "{path} ${PATH}"), ElementsAre("a ${PATH}"));
}

TEST(Table, NamesTheLineAndTheCause) {
  const auto refusal = [](const char* line, const char* cause) {
    return ElementsAre(AllOf(StartsWith(line), HasSubstr(cause)));
  };
  EXPECT_THAT(sweep("model,learning_rate\n\"a\nb\",1\n\nc,0,5\n"), refusal("line 5 ", "3 cells"));
  EXPECT_THAT(sweep("model,learning_rate\na,1\nTotal: 1\n"), refusal("line 3 ", "1 cell,"));
  EXPECT_THAT(sweep("model,learning_rate\n\"a,1\nb,2\n"), refusal("line 2 ", "never closed"));
  EXPECT_THAT(sweep("model,learning_rate\n\"a\"b,1\n"), refusal("line 2 ", "closing quote"));
  EXPECT_THAT(sweep("Model,MODEL\na,1\n"), refusal("line 1 ", "columns 1 and 2"));
  EXPECT_THAT(sweep("\nmodl,x\na,1\n"), refusal("line 2 ", "did you mean 'modl'?"));
  EXPECT_THAT(sweep("model\na\n", "{}"), refusal("--table", "names no column"));
}

TEST(Table, WarnsOfWhatItCannotKnowToBeWrong) {
  EXPECT_THAT(sweep("model;learning_rate\na;0,5\n"), ElementsAre("a/0,5", HasSubstr("decimal")));
  EXPECT_THAT(sweep("model,learning_rate\nTotal,1\n"), ElementsAre(_, HasSubstr("like a total")));
  EXPECT_THAT(sweep("model,rate\na,1\n", "{model}{rat}"),
              ElementsAre("a{rat}", HasSubstr("did you mean 'rate'?")));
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
