#include "actors/worker/executor.hpp"
#include "runtime/studies/trial_protocol.hpp"
#include "tests/scenarios/hosts/cluster.hpp"
#include "tests/scenarios/support/processes.hpp"

#include <roost/study.hpp>

#include <gmock/gmock.h>

#include <cmath>
#include <csignal>
#include <future>
#include <set>

namespace roost::scenario {
namespace {

using namespace literals;
using namespace testing;
using enum trial_outcome;

study_options random_study(std::uint64_t trials, std::string file = "") {
  return {.file = std::move(file),
          .space = {{"x", dimension::real(0, 1)}},
          .metric = "loss",
          .time_attribute = "epoch",
          .trials = trials,
          .progress = false};
}

study_options grid_over(std::vector<scalar> modes) {
  auto options = random_study(0);
  options.space = {{"mode", dimension::choice(std::move(modes))}};
  options.search = search_kind::grid;
  options.concurrency = 1;
  return options;
}

std::vector<std::string> ends_of(const study_result& study) {
  constexpr std::array names{"unfinished", "completed", "pruned", "diverged"};
  std::vector<std::string> ends;
  for (const auto& each : study.trials)
    ends.emplace_back(each.error ? each.error.kind() : names.at(static_cast<int>(each.outcome)));
  return ends;
}

void ten_reports(trial running, std::string runs_file) {
  // The first two wait for each other, so both hosts take part.
  if (running.number < 2 && note_run(runs_file) > 0)
    await_run(runs_file, 2);
  for (int epoch = 1; epoch <= 10; ++epoch)
    running.report({{"epoch", epoch},
                    {"loss", running.params.real("x") / epoch},
                    {"host", this_task().worker.substr(0, 1)},
                    {"cpus", this_task().cpus}});
}
ROOST_TASK(ten_reports);

TEST(Study, RecordsEveryReportOfAHundredTrialsOnTwoHostsInOrder) {
  cluster lab;
  lab.add("a", {.workers = 2});
  lab.add("b", {.workers = 2});
  tune(lab.user().options({.cpus = 2}), random_study(100, lab / "s.db"), ten_reports, lab / "runs");

  const auto stored = load_study(lab / "s.db");
  ASSERT_THAT(ends_of(stored), AllOf(SizeIs(100), Each("completed")));
  std::set<std::string> hosts;
  std::set<double> configurations;
  for (const auto& each : stored.trials) {
    configurations.insert(each.params.real("x"));
    ASSERT_THAT(each.reports, SizeIs(10));
    for (int epoch = 1; const auto& report : each.reports) {
      EXPECT_EQ(report.time, epoch);
      EXPECT_EQ(report.value, each.params.real("x") / epoch++);
      EXPECT_EQ(report.fields.integer("cpus"), 2);
      hosts.insert(report.fields.text("host"));
    }
  }
  EXPECT_THAT(hosts, ElementsAre("a", "b"));
  EXPECT_THAT(configurations, SizeIs(100));
  EXPECT_EQ(stored.best()->params.real("x"), *configurations.begin());
}

/// Its first run stops at the gate in epoch 4, after a checkpoint of several pieces in epoch 2.
void resumable(const trial& running, std::string folder) {
  const std::string padding(200'000, '\0');
  const auto saved = running.checkpoint();
  if (saved && saved->substr(1) != padding)
    throw std::runtime_error{"the checkpoint is damaged"};
  for (int epoch = saved ? saved->front() + 1 : 1; epoch <= 5; ++epoch) {
    if (epoch == 4 && note_run(folder + "runs") == 1) {
      pass_gate(folder + "gate");
      append_line(folder + "late", "reporting");
      running.report({{"epoch", epoch}, {"loss", -100}});
      append_line(folder + "late", "heard");
    }
    running.report({{"epoch", epoch}, {"loss", 10 - epoch}, {"run", this_task().attempt}});
    if (epoch == 2)
      running.save_checkpoint(char{2} + padding);
  }
}
ROOST_TASK(resumable);

void expect_resumed(const study_result& study) {
  ASSERT_THAT(ends_of(study), ElementsAre("completed"));
  std::vector<std::pair<double, std::int64_t>> seen;
  for (const auto& each : study.trials[0].reports)
    seen.emplace_back(each.value.value(), each.fields.integer("run"));
  EXPECT_THAT(seen, ElementsAre(Pair(9, 1), Pair(8, 1), Pair(7, 2), Pair(6, 2), Pair(5, 2)));
  EXPECT_EQ(study.trials[0].runs, 2);
}

TEST(Study, ResumesAPreemptedTrialFromItsCheckpointOnAnotherHost) {
  cluster lab;
  auto& a = lab.add("a", {.flags = {"--drain-grace", "10ms"}});
  auto study = std::async([&, user = lab.connect()] {
    return tune(user, random_study(1, lab / "s.db"), resumable, lab / "");
  });
  await_run(lab / "runs");
  lab.add("b");
  a.drain();
  expect_resumed(study.get());
  expect_resumed(load_study(lab / "s.db"));
}

TEST(Study, RerunsATrialLostWithItsHostAndDropsItsLateReport) {
  cluster lab{{.liveness = 2 * short_liveness}};
  auto& a = lab.add("a");
  auto study = std::async(
      [&, user = lab.connect()] { return tune(user, random_study(1), resumable, lab / ""); });
  const auto first_worker = await_run(lab / "runs");
  a.freeze();
  open_gate(lab / "gate");
  ASSERT_TRUE(eventually([&] { return !a.is_listed() && runs(lab / "late") == 1; }));
  a.thaw();
  expect_resumed(study.get());
  ASSERT_TRUE(eventually([&] { return !is_running(first_worker); }));
  EXPECT_THAT(lines_of(lab / "late"), ElementsAre("reporting"));
}

/// Its second run speaks for the first, as a worker would that has outlived its host's dismissal.
void haunted(trial running) {
  if (this_task().attempt == 1)
    throw std::runtime_error{"once more"};
  const trial_message late{.kind = trial_says::report, .fields = {{"loss", -100}}};
  const auto reply = this_worker()->session()->tell_submitter(this_task().id, 1, encode(late));
  running.report({{"loss", 1}, {"heard", reply.has_value()}});
}
ROOST_TASK(haunted);

void report_to_nobody() {
  trial{0, {}}.report({{"loss", 1}});
}
ROOST_TASK(report_to_nobody);

TEST(Study, HearsNoEarlierRunAndLeavesNoReportUnanswered) {
  const auto local = client::local({.workers = 1});
  const auto study = tune(local.options({.retries = 1}), random_study(1), haunted);
  ASSERT_THAT(study.trials.at(0).reports, SizeIs(1));
  EXPECT_EQ(study.trials[0].reports[0].fields, (named_values{{"loss", 1}, {"heard", false}}));
  EXPECT_THAT(error_of<host_lost>(local.submit(report_to_nobody)).reason, HasSubstr("given up"));
}

double misbehave(trial running, double sign) {
  const auto mode = running.params.text("mode");
  const bool is_bad = mode != "good" && mode != "poor" && mode != "deaf";
  try {
    running.report({{"epoch", 1}, {"loss", sign * (is_bad ? -100 : mode == "good" ? 1 : 2)}});
  } catch (const trial_stopped&) {
    while (mode == "deaf")
      try {
        running.report({{"epoch", 2}, {"loss", sign * -100}});
      } catch (const trial_stopped&) { // It goes on until it is killed.
      }
    throw;
  }
  if (mode == "memory")
    leak(1_GiB);
  if (mode == "crash")
    std::raise(SIGSEGV);
  if (mode == "throw")
    return running.params.real("absent");
  return mode == "nan" ? NAN : sign;
}
ROOST_TASK(misbehave);

TEST(Study, TakesABadFunctionAsAResult) {
  const auto local = client::local({.workers = 1, .memory = 128_MiB});
  for (const auto way : {direction::min, direction::max}) {
    auto options = grid_over({"memory", "crash", "throw", "nan", "good", "poor", "deaf"});
    options.direction = way;
    options.scheduler.kind = scheduler_kind::asha;
    const auto study = tune(local, options, misbehave, way == direction::min ? 1 : -1);
    EXPECT_THAT(ends_of(study),
                ElementsAre("memory_budget_exceeded", "worker_crashed", "invalid_request",
                            "diverged", "completed", "pruned", "pruned"));
    EXPECT_EQ(study.best()->number, 4);
    EXPECT_THAT(study.trials[0].error.message(), HasSubstr("misbehave"));
    EXPECT_THAT(study.trials[6].reports, SizeIs(1));
  }
}

double distance(trial running, std::span<const float> large, double target) {
  return std::abs(running.params.real("x") - target) + large.back();
}
ROOST_TASK(distance);

/// Halves an interval, so it can have only one trial out at a time.
struct bisection : searcher {
  std::optional<named_values> ask(std::uint64_t number) override {
    if (number > told.size())
      return std::nullopt;
    return named_values{{"x", std::ldexp(1, -static_cast<int>(number))}};
  }
  void tell(const trial_record& ended) override { told.push_back(ended.value.value()); }
  std::vector<double> told;
};

TEST(Study, AsksAndTellsASearcherAndTellsItOfEarlierRuns) {
  const scratch_folder folder;
  const auto local = client::local({.workers = 2});
  const std::vector<float> large(100'000, 1);
  for (const std::uint64_t trials : {2, 4}) {
    auto options = random_study(trials, folder / "s.db");
    const auto halving = std::make_shared<bisection>();
    options.searcher = halving;
    tune(local, options, distance, large, local.put(0.25));
    EXPECT_THAT(halving->told, ElementsAreArray(std::array{1.75, 1.25, 1.0, 1.125}.data(), trials));
  }
}

void overlap(trial running, std::string file) {
  append_line(file, "(");
  running.report({{"loss", 1}});
  append_line(file, ")");
}
ROOST_TASK(overlap);

TEST(Study, KeepsToItsConcurrencyAndCanBeStoppedByItsCallback) {
  const scratch_folder folder;
  const auto local = client::local({.workers = 3});
  auto options = random_study(30, folder / "s.db");
  options.concurrency = 1;
  options.on_trial = [](const trial_record& ended) {
    if (ended.number == 9)
      throw std::range_error{"enough"};
  };
  EXPECT_THROW(tune(local, options, overlap, folder / "log"), std::range_error);
  EXPECT_THAT(load_study(options.file).trials, SizeIs(10));
  EXPECT_THAT(tune(local, options, overlap, folder / "log").trials, SizeIs(30));
  const auto log = lines_of(folder / "log");
  EXPECT_THAT(log, SizeIs(60));
  EXPECT_EQ(std::ranges::adjacent_find(log), log.end());
}

std::size_t nested(std::string file) {
  return tune(client::current(), random_study(3), overlap, file).trials.size();
}
ROOST_TASK(nested);

TEST(Study, RunsInsideATaskOnOneWorker) {
  const scratch_folder folder;
  EXPECT_EQ(value_of(client::local({.workers = 1}).submit(nested, folder / "log")), 3);
}

void unregistered(trial /*running*/) {}

TEST(Study, ThrowsWhatNoTrialIsToBlameFor) {
  const scratch_folder folder;
  const auto local = client::local({.workers = 1});
  const auto options = random_study(9, folder / "s.db");
  thrown_by<unschedulable>([&] { return tune(local.options({.gpus = 99}), options, overlap, ""); });
  EXPECT_THAT(load_study(options.file).trials, IsEmpty());
  EXPECT_THAT(thrown_by<invalid_request>([&] { return tune(local, options, unregistered); }).reason,
              HasSubstr("ROOST_TASK"));
  EXPECT_THAT(thrown_by<invalid_request>([&] {
                return tune(local, options, command{{"echo", "{y}"}});
              }).reason,
              HasSubstr("{y}"));
}

} // namespace
} // namespace roost::scenario
