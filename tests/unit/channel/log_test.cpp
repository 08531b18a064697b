#include "actors/base/log.hpp"
#include "actors/os/descriptor.hpp"

#include <gmock/gmock.h>

#include <csignal>

#include <unistd.h>

namespace roost {
namespace {

TEST(Log, WritesOneLineWithTheActorAndEscapesControlCharacters) {
  ::testing::internal::CaptureStderr();
  log::error("nanny", "task {} said {}", 7, "a\nb\x1b[0m");
  EXPECT_THAT(::testing::internal::GetCapturedStderr(),
              ::testing::EndsWith("error nanny: task 7 said a\\nb\\x1b[0m\n"));
}

TEST(LogDeathTest, SurvivesAStderrThatNobodyReads) {
  const auto log_to_broken_pipe = [] {
    (void)std::signal(SIGPIPE, SIG_DFL);
    ::dup2(os::make_pipe().write.get(), STDERR_FILENO);
    log::error("nanny", "unheard");
    ::_exit(0);
  };
  EXPECT_EXIT(log_to_broken_pipe(), ::testing::ExitedWithCode(0), "");
}

} // namespace
} // namespace roost
