#include "tests/scenarios/cli/shell.hpp"

#include <array>
#include <fcntl.h>
#include <unistd.h>

namespace roost::cli {
namespace {

using namespace testing;

class Terminal : public Shell {
protected:
  Terminal() {
    EXPECT_EQ(::unlockpt(master.get()), 0);
    path = ::ptsname(master.get());
    held_open.reset(::open(path.c_str(), O_RDWR | O_NOCTTY | O_CLOEXEC));
  }

  /// What a person sees by now.
  std::string screen() {
    std::array<char, 4096> buffer{};
    for (ssize_t size = 0; (size = ::read(master.get(), buffer.data(), buffer.size())) > 0;)
      received.append(buffer.data(), static_cast<std::size_t>(size));

    std::string above;
    std::string line;
    std::size_t column = 0;
    for (std::size_t at = 0; at < received.size(); ++at) {
      if (received[at] == '\r') {
        column = 0;
      } else if (received[at] == '\n') {
        above += std::exchange(line, {}) + '\n';
      } else if (received.compare(at, 3, "\x1B[K") == 0) {
        line.resize(column);
        at += 2;
      } else {
        line.replace(column++, 1, 1, received[at]);
      }
    }
    return above + line;
  }

  bool shows(const Matcher<std::string>& expected) {
    return eventually([&] { return expected.Matches(screen()); });
  }

  os::descriptor master{::posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC)};
  os::descriptor held_open;
  std::string path;
  std::string received;
};

TEST_F(Terminal, ShowsABarBelowTheOutputAndLeavesOnlyTheOutput) {
  write("list", "echo one\nawait go; printf 'two, '\nawait end; echo three\n");
  const auto roost = start("roost run --each list --workers 3 -- bash -c &> " + path);
  EXPECT_TRUE(shows(MatchesRegex("one\n\\[#+ +\\] 1/3 done.*"))) << screen();
  write("go", "");
  EXPECT_TRUE(shows(Eq("one\ntwo, "))) << screen();
  write("end", "");
  EXPECT_EQ(finish(roost).status, 0);
  EXPECT_TRUE(shows(Eq("one\ntwo, three\n"))) << screen();
}

TEST_F(Terminal, KeepsTheBarOutOfRedirectedOutput) {
  write("list", "echo one\nfalse\nawait go\n");
  const auto roost = start("roost run --each list -- bash -c 2> " + path);
  EXPECT_TRUE(shows(HasSubstr("2/3 done, 1 failed"))) << screen();
  write("go", "");
  EXPECT_EQ(finish(roost).out, "one\n");
  EXPECT_TRUE(shows(StartsWith("roost: 1 of 3 tasks failed\n"))) << screen();
}

} // namespace
} // namespace roost::cli
