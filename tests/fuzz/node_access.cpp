// What a node's owner gives it to reach its link: key files, and the settings of a proxy.

#include "actors/federation/access/node_route.hpp"
#include "actors/federation/records/documents.hpp"
#include "actors/federation/records/key_files.hpp"
#include "tests/fuzz/typed_errors.hpp"

#include <cstdlib>

namespace roost::fuzz {
namespace {

std::string sound_invitation() {
  return fl::to_document(fl::invitation{"a", "a:1", std::string(32, 'k'), {"link.example:1"}});
}

} // namespace

std::vector<std::string> seeds() {
  require(fl::node_route{as_file(sound_invitation()), "", "proxy"}.find().proxy == "proxy:80");
  return {"http://user:p%40ss@[::1]:3128/", "localhost, .example,*", sound_invitation(),
          "-----BEGIN PUBLIC KEY-----\n"
          "MCowBQYDK2VwAyEAAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQE=\n"
          "-----END PUBLIC KEY-----\n"};
}

void examine(std::string_view input) {
  const std::string text{input};
  may_refuse_with<invalid_request, version_mismatch>([&] { fl::read_public_key(as_file(input)); });
  may_refuse_with<invalid_request, version_mismatch>([&] { fl::read_private_key(as_file(input)); });
  may_refuse_with<invalid_request, version_mismatch>(
      [&] { fl::node_route{as_file(input), "", "proxy"}; });
  may_refuse_with<invalid_request, version_mismatch>(
      [&] { fl::node_route{as_file(sound_invitation()), "", text}; });
  // NOLINTBEGIN(concurrency-mt-unsafe)
  ::setenv("https_proxy", "proxy", 1);
  ::setenv("no_proxy", text.c_str(), 1);
  // NOLINTEND(concurrency-mt-unsafe)
  may_refuse_with<invalid_request, version_mismatch>(
      [&] { fl::node_route{as_file(sound_invitation()), "", ""}; });
}

} // namespace roost::fuzz
