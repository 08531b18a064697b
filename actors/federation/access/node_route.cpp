#include "actors/federation/access/node_route.hpp"

#include "actors/federation/records/key_files.hpp"
#include "actors/os/network/sockets.hpp"

#include <algorithm>
#include <charconv>
#include <ranges>
#include <regex>

namespace roost::fl {

namespace {

std::string either_variable(const char* name, const char* other) {
  for (const auto* each : {name, other})
    if (const char* value = std::getenv(each);
        value != nullptr && *value != '\0') // NOLINT(concurrency-mt-unsafe)
      return value;
  return {};
}

std::string percent_decoded(std::string_view text) {
  std::string plain;
  while (!text.empty()) {
    unsigned char byte = 0;
    const bool is_escape = text.size() > 2 && text[0] == '%' &&
                           std::from_chars(&text[1], &text[1] + 2, byte, 16).ptr == &text[1] + 2;
    plain += is_escape ? static_cast<char>(byte) : text[0];
    text.remove_prefix(is_escape ? 3 : 1);
  }
  return plain;
}

route read_proxy(const std::string& url, const char* source) {
  static const std::regex form{R"((?:http://)?(?:([^/]*)@)?([\w.-]+|\[[\da-f:]+\])(:\d{1,5})?/?)",
                               std::regex::icase};
  std::smatch parts;
  // The error does not quote the URL, which may hold a password.
  if (url.size() > 2048 || !std::regex_match(url, parts, form))
    refuse("{} is not of the form http://HOST:PORT or http://USER:PASSWORD@HOST:PORT", source);
  return {.proxy = parts.str(2) + (parts[3].matched ? parts.str(3) : ":80"),
          .proxy_credentials = percent_decoded(parts.str(1))};
}

bool is_loopback(const std::string& address) {
  const auto host = os::split_address(address).host;
  return host == "localhost" || host == "::1" || host.starts_with("127.");
}

/// NO_PROXY lists hosts, which stand for their subdomains too, or is `*`.
bool is_listed(const std::string& address, const std::string& list) {
  const auto host = '.' + os::split_address(address).host;
  return std::ranges::any_of(std::views::split(list, ','), [&](const auto& item) {
    std::string name{item.begin(), item.end()};
    std::erase(name, ' ');
    return name == "*" || name == address ||
           (!name.empty() && host.ends_with(name.starts_with('.') ? name : '.' + name));
  });
}

} // namespace

node_route::node_route(const path& invitation_file, const std::string& key_file,
                       const std::string& proxy)
    : invitation_{std::filesystem::absolute(invitation_file)},
      key_file_{key_file.empty() ? path{} : std::filesystem::absolute(key_file)} {
  if (const auto usual = either_variable("https_proxy", "HTTPS_PROXY");
      proxy.empty() && !usual.empty()) {
    proxy_ = usual;
    exempt_ = either_variable("no_proxy", "NO_PROXY");
  } else if (proxy != "none") {
    proxy_ = proxy;
  }
  static_cast<void>(find());
}

route node_route::find() const {
  const auto found = read_invitation(invitation_);
  route made{.addresses = found.addresses, .key = found.key, .key_name = found.key_name};
  if (found.node_key.empty() != key_file_.empty())
    refuse("{} was made {}", invitation_.string(),
           key_file_.empty()
               ? "for the node's own key; name the file of the private key, as with --key"
               : "without the node's public key; have it invited with that");
  if (!key_file_.empty()) {
    const auto own = read_private_key(key_file_);
    if (channel::fingerprint(*own) != found.node_key)
      refuse("{} was made for another key than {}", invitation_.string(), key_file_.string());
    made.key = channel::pinned_key(found.key, *own);
  }
  // To a proxy, a loopback address would mean its own host.
  auto far = made.addresses;
  std::erase_if(far, is_loopback);
  const auto is_exempt = [&](const auto& each) { return is_listed(each, *exempt_); };
  if (proxy_.empty() || (exempt_ && (far.empty() || std::ranges::any_of(far, is_exempt))))
    return made;
  const auto proxy = read_proxy(proxy_, exempt_ ? "HTTPS_PROXY" : "the proxy");
  made.proxy = proxy.proxy;
  made.proxy_credentials = proxy.proxy_credentials;
  if (!far.empty())
    made.addresses = far;
  return made;
}

} // namespace roost::fl
