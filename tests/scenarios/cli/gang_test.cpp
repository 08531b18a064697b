#include "tests/scenarios/cli/shell.hpp"

namespace roost::cli {
namespace {

using testing::HasSubstr;

TEST_F(Shell, AGangsCommandsGetWhatTorchDistributedReads) {
  const auto end = run(R"(
    roost run --gang 3 -- sh -c 'echo $RANK $LOCAL_RANK $WORLD_SIZE $MASTER_ADDR; echo $MASTER_PORT >>ports' | sort
    sort -u ports | grep -c '^[0-9][0-9]*$')");
  EXPECT_EQ(end.out, "0 0 3 127.0.0.1\n1 1 3 127.0.0.1\n2 2 3 127.0.0.1\n1\n") << end.err;
}

TEST_F(Shell, AGangsFailureNamesTheRankAndEndsTheOthers) {
  const auto end = run(R"(roost run --gang 3 --json -- sh -c '
    case $RANK in
    0) echo "connection reset by peer" >&2; exit 1 ;;
    1) sleep 600 ;;
    2) exit 7 ;;
    esac')");
  EXPECT_EQ(end.status, 1);
  EXPECT_THAT(end.out, HasSubstr(R"("kind":"gang_failed")"));
  EXPECT_THAT(end.out, HasSubstr(R"("rank":2)"));
  EXPECT_THAT(end.out, HasSubstr(R"("exit_code":7)"));
}

TEST_F(Shell, AGangWhoseMasterPortWasTakenStartsAgain) {
  const auto end = run(R"(roost run --gang 2 -- sh -c '
    if [ $RANK = 0 ] && mkdir once 2>/dev/null; then
      echo "port $MASTER_PORT: address already in use" >&2; exit 1
    fi')");
  EXPECT_EQ(end.status, 0) << end.err;
}

} // namespace
} // namespace roost::cli
