// Which of two nannies of one name a scheduler keeps.

#include "actors/scheduler/core.hpp"

#include <gmock/gmock.h>

namespace roost::scheduler {
namespace {

constexpr peer_id older = 1;
constexpr peer_id newer = 2;

TEST(Membership, TheNannyThatConnectedLastKeepsTheNameWhicheverOfferComesFirst) {
  for (const auto& offers : {std::array{older, newer}, std::array{newer, older}}) {
    core it{{}};
    it.nanny_connected(older);
    it.nanny_connected(newer);
    for (const auto nanny : offers)
      it.from_nanny(nanny, wire::offer{.name = "a", .slots = 1}, {});
    EXPECT_THAT(it.out.dismissals, testing::ElementsAre(testing::Field(&dismissal::nanny, older)));
  }
}

} // namespace
} // namespace roost::scheduler
