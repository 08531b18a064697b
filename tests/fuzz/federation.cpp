// What a federation reads from others: invitations, records, a command's files, settings, a proxy's
// answer, and the steps of a secure round.

#include "actors/channel/connection/proxy_tunnel.hpp"
#include "actors/federation/conversions.hpp"
#include "actors/federation/privacy/primitives.hpp"
#include "actors/federation/privacy/secure_link.hpp"
#include "actors/federation/privacy/secure_node.hpp"
#include "actors/federation/records/documents.hpp"
#include "tests/fuzz/typed_errors.hpp"

namespace roost::fuzz {
namespace {

template <class Action>
void attempt(const Action& action) {
  may_refuse_with<invalid_request, version_mismatch, host_lost, access_denied>(action);
}

std::vector<wire::fl_peer> three_peers() {
  std::vector<wire::fl_peer> peers;
  for (const char name : {'a', 'b', 'c'})
    peers.push_back({{name},
                     std::string(fl::secret_bytes, name),
                     std::string(fl::secret_bytes, static_cast<char>(name + 3))});
  return peers;
}

void take_secure_step(const wire::fl_work& work) {
  wire::fl_open_round record{.step = work.task.step};
  for (const auto& each : three_peers())
    record.ring.push_back({each, three_peers(), true});
  static_cast<void>(fl::secure_round{record}.fault_in("a", work.peers));
  for (const auto before : {wire::fl_step::keys, wire::fl_step::shares, wire::fl_step::work}) {
    const std::string secret(fl::secret_bytes, 's');
    wire::fl_secrets secrets{work.task, secret, secret, secret, three_peers()};
    secrets.last.step = before;
    attempt([&] {
      if (work.task.step == wire::fl_step::work)
        fl::receive_shares("a", work, secrets);
      else
        fl::answer_step("a", work, secrets);
    });
  }
}

} // namespace

std::vector<std::string> seeds() {
  const fl::round_result round{.training = {{{.node = "a", .texts = {{"b", "c"}}}}},
                               .config = {{"layers", std::vector{1.5}}},
                               .privacy = fl::privacy_result{}};
  const wire::fl_order order{
      .work = {.task = {.step = wire::fl_step::shares}, .peers = three_peers()}};
  return {fl::to_json(round),
          fl::to_document(fl::invitation{"a", "a:1", "key", {"host:1"}, "print"}),
          fl::task_document(false, {.config = round.config}),
          R"({"num_examples": 3, "metrics": {"loss": null, "curve": [1, 2]}})",
          "[1, 2.5]",
          "HTTP/1.1 200 OK\r\nVia: x\r\n\r\n",
          wire::encoded(wire::fl_message{order})};
}

void examine(std::string_view input) {
  const std::string text{input};
  attempt([&] { fl::parse_round(fl::to_json(fl::parse_round(text, "")), ""); });
  attempt([&] { fl::parse_invitation(text, ""); });
  attempt([&] { fl::parse_status(text, ""); });
  attempt([&] { fl::parse_task(text, ""); });
  attempt([&] { fl::parse_report(text); });
  if (const auto list = fl::parse_list(text))
    require(fl::from_wire(fl::to_wire({{"list", *list}})).at("list").index() == list->index());
  if (wire::fl_message message; wire::decode(text, message))
    if (const auto* order = std::get_if<wire::fl_order>(&message))
      take_secure_step(order->work);
  auto [ours, theirs] = os::socket_pair();
  os::write_all(theirs.get(), text);
  theirs.reset();
  attempt([&socket = ours] {
    for (channel::proxy_tunnel tunnel{"link:1", ""}; !tunnel.read_answer(socket.get());) {
    }
  });
}

} // namespace roost::fuzz
