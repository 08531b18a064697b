#include "actors/federation/records/keys.hpp"

#include "actors/federation/records/documents.hpp"
#include "actors/federation/records/key_files.hpp"
#include "actors/federation/records/link_folder.hpp"
#include "actors/federation/storage/audit_log.hpp"
#include "actors/os/network/sockets.hpp"
#include "actors/os/process.hpp"

#include <openssl/rand.h>

#include <algorithm>

namespace roost::fl {

namespace {

constexpr std::size_t key_bytes = 32;
constexpr std::size_t key_id_digits = 16;
constexpr std::size_t name_bytes_max = 64;

/// A name becomes part of paths, log lines and images.
bool is_node_name(std::string_view name) {
  const auto is_plain = [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9');
  };
  return !name.empty() && name.size() <= name_bytes_max && is_plain(name.front()) &&
         std::ranges::all_of(
             name, [&](char c) { return is_plain(c) || c == '.' || c == '_' || c == '-'; });
}

path key_file(const path& directory, const std::string& node) {
  if (directory.empty())
    refuse("the name of the link's directory is empty");
  if (!is_node_name(node))
    refuse("a node's name has 1 to {} letters, digits, '.', '_' or '-', and begins with a letter "
           "or a digit",
           name_bytes_max);
  return directory / "keys" / node;
}

void check_address(const std::string& address) {
  try {
    if (std::ranges::any_of(address, [](char each) { return each <= ' '; }))
      refuse("an address has a space, or a character that is not ASCII");
    if (os::split_address(address).port == 0)
      refuse("the address {} has no port that a node could dial", address);
  } catch (const std::invalid_argument& fault) {
    refuse("{}", fault.what());
  }
}

bool may_replace(const path& file, const std::string& node) {
  try {
    return contents_of(file).value_or("").empty() || read_invitation(file).node == node;
  } catch (const error&) {
    return false;
  }
}

} // namespace

invitation read_invitation(const path& file) {
  const auto text = contents_of(file);
  if (!text)
    refuse("there is no invitation {}; `roost fl invite` writes one", file.string());
  try {
    auto found = parse_invitation(*text, file);
    if (!is_node_name(found.node))
      refuse("its key's name does not begin with a node's");
    if (found.key.size() != key_bytes)
      refuse("its key is not 64 hexadecimal digits");
    if (found.addresses.empty())
      refuse("it has no addresses");
    std::ranges::for_each(found.addresses, check_address);
    return found;
  } catch (const error& fault) {
    if (!fault.is<invalid_request>())
      throw;
    refuse("{} is not an invitation: {}. `roost fl invite` writes one", file.string(),
           fault.message());
  }
}

std::vector<std::string> invited_nodes(const path& directory) {
  auto names = names_in(directory / "keys");
  std::erase_if(names, [](const auto& name) { return !is_node_name(name); });
  return names;
}

bool is_key_name(const std::string& key_name) {
  const auto node = node_of(key_name);
  return is_node_name(node) && key_name.size() == node.size() + 1 + key_id_digits;
}

issued_keys read_keys(const path& directory) {
  issued_keys found{.nodes = invited_nodes(directory)};
  for (const auto& node : found.nodes) {
    const auto file = key_file(directory, node);
    try {
      const auto stored = read_record_bytes(file).value_or("");
      if (const auto name = stored.substr(0, node.size() + 1 + key_id_digits);
          node_of(name) == node && stored.size() >= name.size() + key_bytes)
        found.keys[name] = stored.substr(name.size());
    } catch (const error& fault) {
      // A key that was revoked in the middle of this is no fault.
      if (on_disk([&] { return std::filesystem::exists(file); }))
        found.unreadable[node] = fault;
    }
  }
  return found;
}

void invite(const std::string& directory, const std::string& node, const std::string& file,
            const std::string& address, const std::string& public_key) {
  const auto kept = key_file(directory, node);
  if (contents_of(kept))
    refuse("the node {} is already invited; revoke its key to give it a new one", node);
  if (file.empty() || !may_replace(file, node))
    refuse("'{}' cannot take the invitation of {}: it holds something else", file, node);
  invitation made{node, fmt::format("{}:{:0{}x}", node, os::random_number(), key_id_digits),
                  std::string(key_bytes, '\0')};
  if (!address.empty()) {
    check_address(address);
    made.addresses = {address};
  } else if (const auto run = link_folder{directory}.read_run()) {
    made.addresses = run->addresses;
  }
  if (made.addresses.empty())
    refuse("no link has listened in {} yet; start it first, or give the address that the node "
           "will dial",
           directory);
  if (RAND_bytes(reinterpret_cast<unsigned char*>(made.key.data()), key_bytes) != 1)
    throw error{access_denied{{}, "the system gave no random bytes for a key"}};
  auto links_key = made.key;
  if (!public_key.empty()) {
    const auto own = channel::make_key_pair();
    made.node_key = channel::fingerprint(*read_public_key(public_key));
    for (const auto& [name, key] : read_keys(directory).keys)
      if (key.starts_with(made.node_key))
        refuse("the key in {} is already that of the node {}", public_key, node_of(name));
    made.key = channel::fingerprint(*own);
    links_key = channel::pinned_key(made.node_key, *own);
  }
  make_folder(directory);
  make_folder(kept.parent_path());
  write_durably(file, to_document(made));
  write_record_bytes(kept, made.key_name + links_key);
  audit_log{directory}.write("invited", {{"node", node}, {"key_name", made.key_name}});
}

void revoke(const std::string& directory, const std::string& node) {
  const auto kept = key_file(directory, node);
  if (!on_disk([&] { return std::filesystem::remove(kept); }))
    refuse("no node {} is invited in {}", node, directory);
  flush(kept.parent_path());
  audit_log{directory}.write("revoked", {{"node", node}});
}

} // namespace roost::fl
