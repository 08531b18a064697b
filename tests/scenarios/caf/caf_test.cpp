#include "tests/scenarios/support/outcomes.hpp"
#include "tests/scenarios/support/scratch.hpp"

#include <roost/caf.hpp>

#include <caf/actor_system_config.hpp>
#include <caf/binary_deserializer.hpp>
#include <caf/binary_serializer.hpp>
#include <caf/scoped_actor.hpp>
#include <gmock/gmock.h>

#include <atomic>
#include <numeric>

namespace {

using namespace roost::literals;
using namespace roost::scenario;
using testing::AllOf;
using testing::HasSubstr;

long square(long n) noexcept {
  return n * n;
}
double sum(std::span<const double> numbers, double scale) {
  return scale * std::accumulate(numbers.begin(), numbers.end(), 0.0);
}
std::vector<double> ones(std::uint32_t count) {
  std::vector<double> all(count, 1.0);
  return all;
}
std::size_t hog() {
  std::vector<std::string> held;
  while (held.size() < 1024)
    held.emplace_back(1_MiB, 'x');
  return held.size();
}
void wait_at(const std::string& gate) {
  note_run(gate + ".runs");
  pass_gate(gate);
}
void unregistered() {}
ROOST_TASK(square);
ROOST_TASK(sum);
ROOST_TASK(ones);
ROOST_TASK(hog);
ROOST_TASK_AS("wait", wait_at);

struct journal {
  void append(long entry) { entries.push_back(entry); }
  [[nodiscard]] std::vector<long> read() const { return entries; }
  void refuse(std::string_view why) const {
    throw std::runtime_error{std::string{why} + " at " + std::to_string(entries.size())};
  }
  void hold(const std::string& gate) {
    wait_at(gate);
    entries.clear();
  }

  std::vector<long> entries;
};
ROOST_ACTOR(journal, append, read, refuse, hold);

std::vector<long> read_through(const roost::actor<journal>& handle) {
  return handle.call(&journal::read).get();
}
ROOST_TASK(read_through);

} // namespace

#if CAF_MAJOR_VERSION >= 1
CAF_BEGIN_TYPE_ID_BLOCK(tests, first_custom_type_id)
CAF_ADD_TYPE_ID(tests, (std::vector<long>))
CAF_ADD_TYPE_ID(tests, (std::vector<double>))
CAF_ADD_TYPE_ID(tests, (roost::actor<journal>))
CAF_END_TYPE_ID_BLOCK(tests)
#endif

namespace {

/// One scheduler thread, so that a bridge that held it would stop everything.
struct one_thread : caf::actor_system_config {
  one_thread() {
#if CAF_MAJOR_VERSION >= 1
    caf::init_global_meta_objects<caf::id_block::tests>();
    set("caf.scheduler.policy", "sharing");
    set("caf.scheduler.max-threads", 1);
#else
    set("scheduler.policy", caf::atom("sharing"));
    set("scheduler.max-threads", 1);
    add_message_type<roost::caf_error_context>("roost::error");
#endif
  }
};

class Bridge : public testing::Test {
protected:
  /// The response to a request, or its error.
  template <class T>
  roost::result<T> ask(const caf::actor& to, const caf::message& content) {
    std::optional<roost::result<T>> answer;
    const caf::scoped_actor self{*system};
    self->request(to, patience, content)
        .receive([&](T& value) { answer.emplace(std::move(value)); },
                 [&](const caf::error& failure) { answer.emplace(roost::from_caf(failure)); });
    return answer.value();
  }

  std::string refusal_of(const caf::actor& to, const caf::message& content) {
    return as<roost::invalid_request>(ask<long>(to, content).error()).reason;
  }

  /// Has an event-based actor send all the requests at once, and counts their outcomes.
  void request_all(const caf::actor& to, const std::vector<caf::message>& contents) {
    const auto send_all = [=, this](caf::event_based_actor* self, const caf::actor& receiver) {
      for (const auto& each : contents)
        self->request(receiver, caf::infinite, each)
            .then([this] { ++answered; },
                  [this](const caf::error& failure) {
                    ++(roost::from_caf(failure).is<roost::cancelled>() ? cancelled : failed);
                  });
      ++senders_done;
    };
    system->spawn(send_all, to); // Without an argument, CAF 0.17 dereferences a null pointer.
    ++senders;
    ASSERT_TRUE(eventually([&] { return senders_done == senders; }));
  }

  /// A call that waits at the gate, and `count` appends behind it.
  [[nodiscard]] std::vector<caf::message> held_appends(long count) const {
    std::vector<caf::message> contents{caf::make_message("hold", gate)};
    for (long i = 0; i < count; ++i)
      contents.push_back(caf::make_message("append", i));
    return contents;
  }

  scratch_folder folder;
  std::string gate = folder / "gate";
  int senders = 0;
  std::atomic<int> senders_done, answered, cancelled, failed;
  roost::client client = roost::client::local({.workers = 2, .memory = 64_MiB});
  one_thread config;
  std::optional<caf::actor_system> system{std::in_place, config};
};

TEST_F(Bridge, RunsTasksByTheirRegisteredNames) {
  const auto tasks = roost::as_caf_actor(*system, client, square, sum);
  EXPECT_EQ(ask<long>(tasks, caf::make_message("square", 12L)).value(), 144);
  EXPECT_EQ(ask<long>(tasks, caf::make_message("square", -3)).value(), 9);
  EXPECT_EQ(ask<double>(tasks, caf::make_message("sum", std::vector{1.0, 2.5}, 2)).value(), 7);
}

TEST_F(Bridge, FetchesALargeResult) {
  const auto tasks = roost::as_caf_actor(*system, client, ones);
  EXPECT_TRUE(ask<std::vector<double>>(tasks, caf::make_message("ones", 1'000'000)).value() ==
              ones(1'000'000));
}

TEST_F(Bridge, AnswersOtherRequestsWhileOneWaits) {
  const auto tasks = roost::as_caf_actor(*system, client, square, wait_at);
  request_all(tasks, {caf::make_message("wait", gate)});
  await_run(gate + ".runs");
  EXPECT_EQ(ask<long>(tasks, caf::make_message("square", 2)).value(), 4);
  EXPECT_EQ(answered, 0);
  open_gate(gate);
  EXPECT_TRUE(eventually([&] { return answered == 1; }));
}

TEST_F(Bridge, KeepsOrderThroughAFullMailboxAndLeavesTheSchedulerFree) {
  const auto bridge = roost::as_caf_actor(*system, client.options({.mailbox = 2}).spawn<journal>());
  request_all(bridge, held_appends(1000));
  await_run(gate + ".runs");
  const auto echo =
      system->spawn([](long /*any*/) { return caf::behavior{[](long n) { return n; }}; }, 0L);
  EXPECT_EQ(ask<long>(echo, caf::make_message(7L)).value(), 7);

  open_gate(gate);
  std::vector<long> expected(1000);
  std::iota(expected.begin(), expected.end(), 0L);
  EXPECT_EQ(ask<std::vector<long>>(bridge, caf::make_message("read")).value(), expected);
  EXPECT_TRUE(eventually([&] { return answered == 1001; }));
}

TEST_F(Bridge, AnswersAPlainSendWithNothingEvenIfItFails) {
  const auto bridge = roost::as_caf_actor(*system, client.spawn<journal>());
  const caf::scoped_actor self{*system};
  testing::internal::CaptureStderr();
  self->send(bridge, "append", 1);
  self->send(bridge, "refuse", "no");
  self->send(bridge, "erase");
  self->send(bridge, "read");
  caf::anon_send(bridge, "append", 2);
  EXPECT_EQ(ask<std::vector<long>>(bridge, caf::make_message("read")).value(),
            (std::vector{1L, 2L}));
  EXPECT_THAT(testing::internal::GetCapturedStderr(),
              AllOf(HasSubstr("no at 1"), HasSubstr("has no \"erase\"")));
  EXPECT_FALSE(self->has_next_message());
}

TEST_F(Bridge, FinishesWhatWasSentBeforeItsLastHandleWent) {
  const auto handle = client.spawn<journal>();
  caf::anon_send(roost::as_caf_actor(*system, handle), "append", 5);
  system.reset();
  system.emplace(config);
  const auto tasks = roost::as_caf_actor(*system, client, read_through);
  EXPECT_EQ(ask<std::vector<long>>(tasks, caf::make_message("read_through", handle)).value(),
            std::vector{5L});
}

TEST_F(Bridge, CarriesTypedErrors) {
  const auto tasks = roost::as_caf_actor(*system, client, hog);
  const auto breach =
      as<roost::memory_budget_exceeded>(ask<std::size_t>(tasks, caf::make_message("hog")).error());
  EXPECT_EQ(breach.budget_bytes, 64_MiB);

  const auto handle = client.spawn<journal>();
  const auto bridge = roost::as_caf_actor(*system, handle);
  EXPECT_EQ(
      as<roost::task_failed>(ask<long>(bridge, caf::make_message("refuse", "no")).error()).text,
      "no at 0");
  handle.stop();
  EXPECT_TRUE(eventually([&] {
    return ask<std::vector<long>>(bridge, caf::make_message("read"))
        .error()
        .is<roost::actor_died>();
  }));
}

TEST_F(Bridge, ErrorsRenderReadablyAndSurviveSerialization) {
  const roost::error original = roost::memory_budget_exceeded{{.function = "fit"}, 1_MiB, 2_MiB};
  auto carried = roost::to_caf(original);
  EXPECT_EQ(carried.category(), roost::caf_category);
  caf::error arrived;
#if CAF_MAJOR_VERSION >= 1
  const auto shown = to_string(carried);
  caf::byte_buffer bytes;
  ASSERT_TRUE(caf::binary_serializer(*system, bytes).apply(carried));
  ASSERT_TRUE(caf::binary_deserializer(*system, bytes).apply(arrived));
#else
  EXPECT_EQ(carried.category(), caf::atom("roost"));
  const auto shown = system->render(carried);
  std::vector<char> bytes;
  ASSERT_FALSE(caf::binary_serializer(*system, bytes)(carried));
  ASSERT_FALSE(caf::binary_deserializer(*system, bytes)(arrived));
#endif
  EXPECT_THAT(shown, HasSubstr("memory_budget_exceeded: " + original.message()));
  EXPECT_EQ(roost::from_caf(arrived), original);

  EXPECT_FALSE(roost::from_caf(roost::to_caf({})));
  EXPECT_THAT(as<roost::invalid_request>(roost::from_caf(caf::sec::request_timeout)).reason,
              HasSubstr("request_timeout"));
}

TEST_F(Bridge, SaysWhatItExpectedAndLivesOn) {
  const auto tasks = roost::as_caf_actor(*system, client, square, ones);
  EXPECT_THAT(refusal_of(tasks, caf::make_message("cube", 2)),
              AllOf(HasSubstr("the client has no \"cube\""), HasSubstr("square(long")));
  EXPECT_THAT(refusal_of(tasks, caf::make_message(2)), HasSubstr("starts with a name"));
  EXPECT_THAT(refusal_of(tasks, caf::make_message("square")),
              HasSubstr("the number of arguments is 0"));
  EXPECT_THAT(refusal_of(tasks, caf::make_message("square", "two")),
              AllOf(HasSubstr("expects square(long"), HasSubstr("argument 1 is \"two\"")));
  EXPECT_THAT(refusal_of(tasks, caf::make_message("square", 2.5)), HasSubstr("argument 1 is 2.5"));
  EXPECT_THAT(refusal_of(tasks, caf::make_message("ones", -1)),
              HasSubstr("expects ones(unsigned int), but argument 1 is -1"));
  caf::anon_send(tasks, caf::make_error(caf::sec::unexpected_message));
  EXPECT_EQ(ask<long>(tasks, caf::make_message("square", 2)).value(), 4);

  EXPECT_THAT(
      refusal_of(roost::as_caf_actor(*system, client.spawn<journal>()), caf::make_message("erase")),
      AllOf(HasSubstr("the actor journal"), HasSubstr("read(), refuse(std::string)")));
}

TEST_F(Bridge, RefusesAnUnregisteredFunctionAndAnEmptyHandle) {
  EXPECT_THAT(thrown_by<roost::invalid_request>([&] {
                return roost::as_caf_actor(*system, client, square, unregistered);
              }).reason,
              AllOf(HasSubstr("function 2"), HasSubstr("ROOST_TASK")));
  EXPECT_THROW(roost::as_caf_actor(*system, roost::actor<journal>{}), roost::error);
}

TEST_F(Bridge, AnExitCancelsWhatIsOutstandingEvenBehindAFullMailbox) {
  const auto handle = client.options({.mailbox = 2}).spawn<journal>();
  {
    const auto bridge = roost::as_caf_actor(*system, handle);
    request_all(bridge, held_appends(9));
    await_run(gate + ".runs");
    caf::anon_send_exit(bridge, caf::exit_reason::user_shutdown);
  }
  system.reset();
  EXPECT_EQ(cancelled, 10);

  // The calls that Roost had taken end after the actor system, and find nobody to tell.
  open_gate(gate);
  EXPECT_LE(value_of(handle.call(&journal::read)).size(), 2U);
}

TEST_F(Bridge, ClosingTheClientFailsWhatIsOutstanding) {
  request_all(roost::as_caf_actor(*system, client.options({.mailbox = 2}).spawn<journal>()),
              held_appends(9));
  await_run(gate + ".runs");
  client.close();
  system.reset();
  EXPECT_EQ(cancelled + failed, 10);
}

using SlowBridge = Bridge;

TEST_F(SlowBridge, RefusesMessagesPastItsBound) {
  const auto bridge = roost::as_caf_actor(*system, client.spawn<journal>());
  const auto held = caf::make_message("hold", gate);
  for (int i = 0; i < 1 << 20; ++i)
    caf::anon_send(bridge, held);
  const auto outcome = ask<long>(bridge, held);
  caf::anon_send_exit(bridge, caf::exit_reason::user_shutdown);
  EXPECT_EQ(as<roost::limit_exceeded>(outcome.error()).limit, 1U << 20);
}

} // namespace

int main(int argc, char** argv) {
  roost::init(argc, argv);
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}
