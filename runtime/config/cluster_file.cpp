#include "runtime/config/cluster_file.hpp"

#include "actors/os/files.hpp"
#include "actors/os/network/sockets.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>
#include <openssl/rand.h>

#include <charconv>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

namespace roost {

namespace {

constexpr int cluster_file_version = 1;
constexpr std::size_t key_bytes = 32;

[[noreturn]] void refuse(const std::string& path, std::string_view why) {
  throw error{invalid_request{{},
                              fmt::format("{} is not a cluster file: {}. `roost scheduler "
                                          "--cluster FILE` writes one",
                                          path, why)}};
}

std::string key_from_hex(const std::string& path, const std::string& digits) {
  if (digits.size() != 2 * key_bytes ||
      digits.find_first_not_of("0123456789abcdefABCDEF") != std::string::npos)
    refuse(path, "its key is not 64 hexadecimal digits");
  std::string key;
  for (std::size_t at = 0; at < digits.size(); at += 2) {
    unsigned byte = 0;
    std::from_chars(&digits[at], &digits[at + 2], byte, 16);
    key += static_cast<char>(byte);
  }
  return key;
}

/// Whether the file exists and has content. An empty one, as `mktemp` leaves, counts as absent.
bool is_there(const std::string& path) {
  std::error_code absent;
  return std::filesystem::exists(path, absent) && std::filesystem::file_size(path, absent) != 0;
}

} // namespace

route read_cluster_file(const std::string& path) {
  if (!is_there(path))
    throw error{scheduler_lost{{}, "there is no cluster file " + path}};
  if (std::error_code unknown; !std::filesystem::is_regular_file(path, unknown))
    refuse(path, "it is a directory, a pipe or a device");
  if (::access(path.c_str(), R_OK) != 0)
    throw error{access_denied{{}, "this user may not read the cluster file " + path}};
  // The parser's own words would quote the text, and with it the key.
  const auto file = nlohmann::json::parse(os::read_file(path).value_or(""), nullptr, false);
  if (!file.is_object())
    refuse(path, "it is not a JSON object");
  if (!file.contains("version"))
    refuse(path, "it has no version");
  if (file["version"] != cluster_file_version)
    throw error{version_mismatch{{},
                                 std::to_string(cluster_file_version),
                                 file["version"].dump(),
                                 "the cluster file " + path}};
  if (!file.contains("key") || !file["key"].is_string())
    refuse(path, "it has no key");
  route found{.key = key_from_hex(path, file["key"])};
  if (file.contains("addresses") && file["addresses"].is_array())
    for (const auto& address : file["addresses"]) {
      if (!address.is_string())
        refuse(path, "an address is not text such as \"host:8786\"");
      found.addresses.push_back(address);
      try {
        os::split_address(found.addresses.back());
      } catch (const std::invalid_argument& fault) {
        refuse(path, fault.what());
      }
    }
  if (found.addresses.empty())
    refuse(path, "it has no list of addresses");
  return found;
}

os::descriptor write_cluster_file(const std::string& path, const route& cluster) {
  const std::vector<unsigned char> key{cluster.key.begin(), cluster.key.end()};
  const nlohmann::ordered_json file{{"version", cluster_file_version},
                                    {"addresses", cluster.addresses},
                                    {"key", fmt::format("{:02x}", fmt::join(key, ""))}};
  try {
    os::write_file_atomically(path, file.dump(2) + '\n', 0600);
    auto held = os::open_file(path, O_RDONLY);
    ::flock(held.get(), LOCK_SH | LOCK_NB); // Where there are no locks, there is no check.
    return held;
  } catch (const std::system_error& failure) {
    throw error{invalid_request{
        {}, fmt::format("cannot write the cluster file {}: {}", path, failure.code().message())}};
  }
}

std::string key_for(const std::string& path) {
  if (is_there(path)) {
    auto key = read_cluster_file(path).key;
    if (const os::descriptor file{::open(path.c_str(), O_RDWR | O_CLOEXEC)};
        file && ::flock(file.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
      throw error{invalid_request{{},
                                  "a scheduler is running on " + path +
                                      "; end it with `roost down`, or choose another file"}};
    struct stat facts{};
    // A key that others could read or choose is no key.
    if (::stat(path.c_str(), &facts) == 0 && facts.st_uid == ::geteuid() &&
        (facts.st_mode & 077) == 0)
      return key;
  }
  std::string key(key_bytes, '\0');
  if (RAND_bytes(reinterpret_cast<unsigned char*>(key.data()), key_bytes) != 1)
    throw error{access_denied{{}, "the system gave no random bytes for a key"}};
  return key;
}

cluster_finder::cluster_finder(const std::string& path)
    : path_{path.empty() ? "" : std::filesystem::absolute(path)} {
  if (path.empty())
    throw error{invalid_request{{}, "the name of the cluster file is empty"}};
  if (is_there(path_))
    find();
}

route cluster_finder::find() {
  auto found = read_cluster_file(path_);
  const std::lock_guard held{mutex_};
  key_ = found.key;
  return found;
}

std::string cluster_finder::key() const {
  const std::lock_guard held{mutex_};
  return key_;
}

dial_options dial_for(const std::shared_ptr<cluster_finder>& finder,
                      std::optional<seconds> patience) {
  dial_options options{.find = [finder] { return finder->find(); }};
  if (patience && *patience < std::chrono::years{100})
    options.patience = std::chrono::ceil<std::chrono::nanoseconds>(*patience);
  return options;
}

} // namespace roost
