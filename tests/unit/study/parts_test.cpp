#include "actors/study/json.hpp"
#include "actors/study/placeholders.hpp"
#include "actors/study/record.hpp"
#include "actors/study/search.hpp"
#include "actors/study/space.hpp"
#include "actors/study/views.hpp"
#include "tests/scenarios/support/scratch.hpp"

#include <gmock/gmock.h>

#include <cmath>
#include <filesystem>
#include <fstream>

namespace roost::study {
namespace {

using namespace testing;
using enum trial_outcome;

template <class Action>
std::string refusal_of(Action act) {
  try {
    act();
  } catch (const error& failure) {
    return std::string{failure.kind()} + ": " + failure.message();
  }
  return "no error";
}

TEST(Search, DrawsEvenlyOnEachScaleAndReachesBothEnds) {
  const search_space space{{"r", dimension::real(-1, 1)},
                           {"l", dimension::real(1e-4, 1, scale::log)},
                           {"i", dimension::integer(1, 4)},
                           {"n", dimension::integer(1, 1000, scale::log)},
                           {"w", dimension::integer(INT64_MIN, INT64_MAX)},
                           {"c", dimension::choice({"a", 2, true, 0.5})},
                           {"k", dimension::constant("x")}};
  const auto search = make_search({.space = space, .seed = 3});
  std::map<std::string, int> seen;
  for (std::uint64_t number = 0; number < 4000; ++number) {
    const auto params = conform(space, search->ask(number).value());
    seen["r"] += params.real("r") < -0.5;
    seen["l"] += params.real("l") < 1e-3;
    seen["n"] += params.integer("n") <= 3; // log(3.5 / 0.5) / log(1000.5 / 0.5) = 0.256
    seen["w"] += params.integer("w") > INT64_MAX / 2;
    ++seen["i" + to_text(*params.find("i"))];
    ++seen["c" + to_text(*params.find("c"))];
  }
  EXPECT_THAT(seen, AllOf(SizeIs(12), Each(Pair(_, AllOf(Gt(890), Lt(1110))))));
}

TEST(Search, DependsOnlyOnTheSeedTheNumberAndTheName) {
  const auto x_of = [](search_space space, std::uint64_t seed, std::uint64_t number) {
    return make_search({.space = std::move(space), .seed = seed})->ask(number)->real("x");
  };
  const auto unit = dimension::real(0, 1);
  EXPECT_EQ(x_of({{"x", unit}}, 1, 7), x_of({{"y", unit}, {"x", unit}}, 1, 7));
  EXPECT_NE(x_of({{"x", unit}}, 1, 7), x_of({{"x", unit}}, 2, 7));
  EXPECT_NE(x_of({{"x", unit}}, 1, 7), x_of({{"x", unit}}, 1, 8));
}

TEST(Search, WalksAGridOnce) {
  const auto walk = [](search_space space) {
    const study_options options{.space = std::move(space), .search = search_kind::grid};
    const auto search = make_search(options);
    std::string points;
    std::uint64_t number = 0;
    for (; const auto params = search->ask(number); ++number, points += ' ')
      for (const auto& each : params->items)
        points += to_text(each.second);
    EXPECT_EQ(planned_trials(options), number);
    return points;
  };
  EXPECT_EQ(walk({{"b", dimension::integer(1, 3)}, {"a", dimension::choice({"x", "y"})}}),
            "1x 2x 3x 1y 2y 3y ");
  EXPECT_EQ(walk({{"a", dimension::real(1e-3, 1, scale::log, 4)}}), "0.001 0.01 0.1 1 ");
  EXPECT_EQ(walk({{"a", dimension::real(0.1, 0.5, scale::linear, 5)}}), "0.1 0.2 0.3 0.4 0.5 ");
  EXPECT_EQ(walk({{"a", dimension::real(-0.1, 0.2, scale::linear, 4)}}), "-0.1 0 0.1 0.2 ");
  EXPECT_EQ(walk({{"a", dimension::integer(1, 4, scale::log, 9)}}), "1 2 3 4 ");
}

TEST(Search, RefusesAProposalOutsideTheSpace) {
  const search_space space{{"n", dimension::integer(1, 4)}, {"k", dimension::constant(7)}};
  EXPECT_EQ(conform(space, {{"n", 4}}), (named_values{{"n", 4}, {"k", 7}}));
  EXPECT_THAT(refusal_of([&] { conform(space, {{"n", 5}}); }), HasSubstr("5 for 'n'"));
  EXPECT_THAT(refusal_of([&] { conform(space, {{"n", 1.5}}); }), HasSubstr("1.5 for 'n'"));
  EXPECT_THAT(refusal_of([&] { conform(space, {}); }), HasSubstr("no value for 'n'"));
  EXPECT_THAT(refusal_of([&] { conform(space, {{"m", 1}}); }), HasSubstr("'m', which is not in"));
}

TEST(Reports, UnderstandEachSpellingOfNanAndInfinityButNotInsideTexts) {
  const auto fields = report_from_json(
      R"({"a": NaN, "b":-nan, "c": Infinity, "d": -inf, "inf": "a \" nan", "e": 1e-3, "f": [null]})");
  EXPECT_EQ(to_json(fields), R"({"a":"NaN","b":"NaN","c":"Infinity","d":"-Infinity",)"
                             R"("inf":"a \" nan","e":0.001,"f":"[null]"})");
  EXPECT_TRUE(std::isnan(fields.real("b")));
  EXPECT_EQ(fields.real("d"), -INFINITY);
  for (const auto* broken : {"{'a': 1}", R"({"a": )", R"({"a)", R"({"a\)", R"({"a": nanny})"})
    EXPECT_THROW(report_from_json(broken), std::runtime_error) << broken;
}

TEST(Placeholders, ReplaceKnownNamesOnceAndLeaveOtherBraces) {
  const lookup values = [](std::string_view name) {
    return name == "a" ? std::optional<std::string>{"{a}"} : std::nullopt;
  };
  EXPECT_EQ(fill(R"(-{a}{a} {b} {} {"k": {a}} {{b}} {a)", values),
            R"(-{a}{a} {b} {} {"k": {a}} {b} {a)");
  EXPECT_EQ(fill("${a} {a}", values), "${a} {a}");
  EXPECT_THAT(braced_in("${a} {b}"), ElementsAre("b"));
  EXPECT_THAT(names_in(R"({a} ${HOME} {print} {print $1} {"k": {b_2}} {{c}} {1,2} {})"),
              ElementsAre("a", "b_2"));
  EXPECT_THAT(names_in("{Dose (mg)} {2theta} {a:.2f} {print a} {a..z} {a: .b} {3} {{a b}}"),
              ElementsAre("Dose (mg)", "2theta", "a:.2f"));
  EXPECT_THAT(names_in("{val/loss} {acc%} {s/a/b/} {%d} {/}"), ElementsAre("val/loss", "acc%"));
}

class Record : public Test {
protected:
  void store_one() const {
    record file{options};
    file.write({.record = {.params = {{"x", 0.5}}, .outcome = completed, .value = 1, .runs = 1}},
               {});
    file.commit(seconds{1}, false);
  }
  [[nodiscard]] std::string refusal() const {
    return refusal_of([&] { const record opened{options}; });
  }

  scenario::scratch_folder folder;
  study_options options{.file = folder / "s.db",
                        .space = {{"x", dimension::real(0, 1)}, {"y", dimension::choice({1, "a"})}},
                        .metric = "loss"};
};

TEST_F(Record, KeepsWhatWasCommittedInOneFile) {
  {
    record file{options};
    file.write({.record = {.number = 4, .reports = {{1, 2, {{"loss", 2}}}}},
                .marks = {{1, 2}},
                .checkpoint_at = 1},
               {});
    file.write_checkpoint(4, std::string{"a\0b", 3});
    file.commit(seconds{9}, false);
    EXPECT_THAT(read_record(options.file).trials, SizeIs(1));
    file.write({.record = {.number = 5}}, {});
  }
  EXPECT_THAT(scenario::entries_of(folder.path()), ElementsAre("s.db"));
  record file{options};
  ASSERT_THAT(file.earlier.trials, SizeIs(1));
  EXPECT_EQ(file.earlier.trials[0].record.reports.at(0).value, 2);
  EXPECT_THAT(file.earlier.trials[0].marks, ElementsAre(FieldsAre(1, 2)));
  EXPECT_EQ(file.read_checkpoint(4), (std::string{"a\0b", 3}));
  EXPECT_EQ(file.earlier.head.elapsed, seconds{9});
}

TEST_F(Record, NamesEachChangeOfTheStudyButNotOfItsOrder) {
  store_one();
  std::swap(options.space[0], options.space[1]);
  EXPECT_EQ(refusal(), "no error");
  options.space = {{"x", dimension::real(0, 2)}, {"z", dimension::constant(1)}};
  options.direction = direction::max;
  options.seed = 8;
  EXPECT_THAT(refusal(), AllOf(HasSubstr("'x' was { real = [0, 1] } and is { real = [0, 2] }"),
                               HasSubstr("'y' is gone"), HasSubstr("'z' is new"),
                               HasSubstr("was 'min' and is 'max'"), HasSubstr("seed was '0'")));
  EXPECT_THAT(read_record(options.file).trials, SizeIs(1));
}

TEST_F(Record, RefusesASecondDriverALaterFormatAndOtherFiles) {
  {
    const record running{options};
    EXPECT_THAT(refusal(), HasSubstr("already running"));
  }
  database{options.file}.run_script("PRAGMA user_version = 2");
  EXPECT_THAT(refusal(), AllOf(StartsWith("version_mismatch"), HasSubstr("format 2")));
  database{options.file}.run_script("PRAGMA application_id = 0");
  EXPECT_THAT(refusal(), HasSubstr("other program's database"));
  std::ofstream{options.file} << "a shopping list, of no use to SQLite\n";
  EXPECT_THAT(refusal(), HasSubstr("not a database"));
  EXPECT_THAT(scenario::lines_of(options.file), ElementsAre(StartsWith("a shopping list")));
}

// The fixture is never written again: every later Roost has to resume it.
TEST_F(Record, OpensAFileOfFormatOne) {
  std::filesystem::copy_file(FIXTURES "/format-1.db", options.file);
  options.space = {{"n", dimension::integer(0, 4)},
                   {"rate", dimension::real(0.01, 1, scale::log, 1)},
                   {"kind", dimension::choice({"a"})},
                   {"fast", dimension::constant(true)}};
  options.time_attribute = "epoch";
  options.search = search_kind::grid;
  record file{options};
  const auto& trials = file.earlier.trials;
  const auto with = [](trial_outcome x) {
    return Field(&trial_state::record, Field(&trial_record::outcome, x));
  };
  ASSERT_THAT(trials, ElementsAre(with(completed), with(pruned), with(diverged), with(failed),
                                  with(unfinished)));
  EXPECT_EQ(to_json(trials[1].record.params), R"({"n":1,"rate":0.01,"kind":"a","fast":true})");
  EXPECT_EQ(trials[0].record.value, 0.25);
  EXPECT_THAT(trials[0].marks, ElementsAre(FieldsAre(1, 0.5), FieldsAre(2, 0.25)));
  EXPECT_TRUE(std::isnan(trials[2].record.reports.at(0).value.value()));
  EXPECT_EQ(trials[3].record.error.get_if<task_failed>()->exit_code, 3);
  EXPECT_EQ(file.read_checkpoint(4), "weights\n");
}

TEST_F(Record, TakesTheFirstCommandThatResumesItIfItNamesNone) {
  std::filesystem::copy_file(FIXTURES "/format-1.db", options.file);
  const auto head = read_record(options.file).head;
  options.space = head.space;
  options.time_attribute = head.time_attribute;
  options.search = search_kind::grid;
  EXPECT_THAT(record(options, {"./train"}).earlier.trials, SizeIs(5));
  EXPECT_THROW(record(options, {"./other"}), error);
  EXPECT_THAT(record(options, {"./train"}).earlier.trials, SizeIs(5));
}

TEST(Views, KeepAUsersTextText) {
  const std::string wicked = "=1+\"2\",<b>&\x1b[2J";
  const study_result study{.space = {{wicked, dimension::choice({wicked, -3})}},
                           .metric = wicked,
                           .trials = {{.params = {{wicked, wicked}},
                                       .outcome = completed,
                                       .value = -1.5,
                                       .reports = {{1, -1.5, {}}}},
                                      {.number = 1,
                                       .params = {{wicked, -3}},
                                       .outcome = failed,
                                       .error = invalid_request{{}, "@x"}}}};
  EXPECT_THAT(csv(study), AllOf(HasSubstr("\r\n0,completed,-1.5,\"'=1+\"\"2\"\",<b>&"),
                                HasSubstr("\r\n1,failed,,-3,"), EndsWith(",\"'@x\"\r\n")));
  EXPECT_THAT(summary(study), AllOf(HasSubstr("Best: trial 0"), Not(HasSubstr("\x1b"))));
  EXPECT_THAT(svg(study), AllOf(HasSubstr("&#60;b&#62;&#38;"), Not(HasSubstr("<b>"))));
}

TEST(Views, PlotAnyFiniteValuesAndNone) {
  for (const auto& values : std::vector<std::vector<double>>{
           {}, {0}, {5, 5}, {1e308, -1e308}, {1e-320, 0}, {1, 1 + 1e-15}, {1, 2, 3, 4, 1e30}}) {
    study_result study{.metric = "loss"};
    for (const auto each : values)
      study.trials.push_back({.outcome = completed, .value = each, .reports = {{1, each, {}}}});
    EXPECT_THAT(svg(study), AllOf(Not(HasSubstr("nan")), Not(HasSubstr("inf")), SizeIs(Lt(9000))));
  }
}

} // namespace
} // namespace roost::study
