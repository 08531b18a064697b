// The steps of secure aggregation, with no network between link and nodes.

#include "actors/federation/privacy/primitives.hpp"
#include "actors/federation/privacy/secure_link.hpp"
#include "actors/federation/privacy/secure_node.hpp"
#include "tests/unit/federation/support.hpp"

namespace roost::fl::testing {
namespace {

using ::testing::Each;
using ::testing::HasSubstr;

/// Node N adds N to a model of zeros.
class secure_world {
public:
  explicit secure_world(int nodes) {
    for (int number = 0; number < nodes; ++number)
      secrets[std::to_string(number)];
  }

  [[nodiscard]] wire::fl_work work(std::vector<wire::fl_peer> peers) const {
    return {.task = {.run = 1, .round = 1, .step = record.step},
            .secure = true,
            .peers = std::move(peers),
            .round_size = static_cast<std::uint32_t>(secrets.size())};
  }

  /// Does the open step, without the nodes whose number is under `first`.
  void step(int first = 0) {
    secure_round::answers asked = link.requests();
    if (record.step == wire::fl_step::keys)
      for (const auto& [node, unused] : secrets)
        asked[node];
    answers.clear();
    for (const auto& [node, peers] : asked)
      if (std::stoi(node) >= first) {
        answers[node] = record.step == wire::fl_step::work
                            ? train(node, work(peers))
                            : answer_step(node, work(peers), secrets[node]);
        EXPECT_EQ(link.fault_in(node, answers[node]), "");
      }
    if (record.step != wire::fl_step::unmask)
      link.advance(answers);
  }

  std::vector<double> mean() {
    const auto words = sum[masked_name].edit<std::uint64_t>();
    return values_of<double>(decode_sum(model, words, link.unmask(answers, words), {}).mean.model);
  }

  tensors model{{"w", vector_of<double>({0, 0})}};
  tensors sum = masked_layout(model);
  wire::fl_open_round record{.step = wire::fl_step::keys};
  secure_round link{record};
  std::map<std::string, wire::fl_secrets> secrets;
  secure_round::answers answers;

private:
  std::vector<wire::fl_peer> train(const std::string& node, const wire::fl_work& told) {
    receive_shares(node, told, secrets[node]);
    const auto by = std::stod(node);
    auto encoded = encode_for_sum(model, {{{"w", vector_of<double>({by, by})}}}, told);
    mask(node, secrets[node], encoded);
    const auto words = sum[masked_name].edit<std::uint64_t>();
    std::ranges::transform(words, encoded.at(masked_name).values<std::uint64_t>(), words.begin(),
                           std::plus{});
    return {};
  }
};

TEST(SecretSharing, AnyThresholdOfSharesGivesTheSecretAndFewerDoNot) {
  const auto secret = random_secret();
  const auto shares = split_secret(secret, 255, 3);
  for (std::size_t first = 0; first + 2 < shares.size(); ++first) {
    EXPECT_EQ(join_secret({shares[first + 1], shares.back(), shares[first]}), secret);
    EXPECT_NE(join_secret({shares[first], shares.back()}), secret);
  }
}

TEST(SecureSum, HoldsExactlyTheNodesThatUploadedWhenSomeDropOutAtEveryStep) {
  for (const int nodes : {9, 70}) { // With 70, not all are neighbours.
    secure_world world{nodes};
    for (const int first : {1, 2, 3, 4})
      world.step(first);
    EXPECT_THAT(world.mean(), Each((3 + nodes - 1) / 2.0));
  }
}

TEST(SecureSum, StaysMaskedUnderTheThreshold) {
  secure_world world{7};
  for (const int first : {0, 0, 0, 4})
    world.step(first);
  EXPECT_THAT(thrown([&] { world.mean(); }), HasSubstr("quorum_not_met"));
}

TEST(SecureSum, AWrongShareIsNoticed) {
  secure_world world{3};
  for (int step = 0; step < 4; ++step)
    world.step();
  world.answers["1"][0].share.back() ^= 1;
  EXPECT_THAT(thrown([&] { world.mean(); }), HasSubstr("do not cancel"));
}

TEST(SecureNode, RevealsSharesOnceAndOnlyForASumOfEnoughNodes) {
  secure_world world{5};
  for (int step = 0; step < 3; ++step)
    world.step();
  const auto reveal = [&](wire::fl_secrets& secrets, std::vector<wire::fl_peer> in_sum) {
    return thrown([&] { answer_step("0", world.work(std::move(in_sum)), secrets); });
  };
  auto copy = world.secrets["0"];
  EXPECT_THAT(reveal(copy, {{"0"}, {"1"}, {"1"}, {"stranger"}}), HasSubstr("only 2 nodes"));
  EXPECT_EQ(reveal(world.secrets["0"], {{"0"}, {"1"}, {"2"}}), "nothing was thrown");
  EXPECT_THAT(reveal(world.secrets["0"], {{"0"}, {"3"}, {"4"}}), HasSubstr("has done this one"));
}

TEST(SecureNode, MasksOnlyOneUpdateWithItsSecrets) {
  secure_world world{3};
  world.step();
  world.step();
  const auto told = world.work(world.link.requests().at("0"));
  receive_shares("0", told, world.secrets["0"]);
  EXPECT_THAT(thrown([&] { receive_shares("0", told, world.secrets["0"]); }),
              HasSubstr("has done this one"));
}

} // namespace
} // namespace roost::fl::testing
