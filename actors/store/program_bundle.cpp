#include "actors/store/program_bundle.hpp"

#include "actors/os/files.hpp"
#include "actors/os/memory/shared_memory.hpp"
#include "actors/os/process.hpp"

#include <roost/codec.hpp>
#include <roost/units.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <openssl/sha.h>

#include <algorithm>
#include <charconv>
#include <fcntl.h>
#include <link.h>
#include <map>
#include <mutex>
#include <sys/utsname.h>

namespace roost {

namespace fs = std::filesystem;

namespace {

constexpr std::size_t hash_digits = std::size_t{2} * SHA256_DIGEST_LENGTH;

/// The architecture, or nothing for any, and each file by its path in the bundle.
template <class Text>
using bundle = std::pair<Text, std::map<Text, Text>>;

[[noreturn]] void refuse(const std::string& reason) {
  throw error{environment_failed{{}, reason}};
}

std::string own_architecture() {
  utsname system{};
  ::uname(&system);
  return system.machine;
}

std::string name_of(std::span<const std::byte> bytes) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> hash{};
  SHA256(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(), hash.data());
  return fmt::format("{:02x}-{}", fmt::join(hash, ""), bytes.size());
}

std::vector<std::string> own_libraries() {
  std::vector<std::string> paths;
  ::dl_iterate_phdr(
      [](dl_phdr_info* loaded, std::size_t, void* into) {
        static_cast<std::vector<std::string>*>(into)->emplace_back(loaded->dlpi_name);
        return 0;
      },
      &paths);
  std::erase_if(paths, [](const std::string& path) {
    const auto plain = fs::path{path}.lexically_normal().string();
    return path.find('/') == std::string::npos ||
           std::ranges::any_of(std::array{"/lib/", "/lib64/", "/usr/lib/", "/usr/lib64/"},
                               [&](const char* system) { return plain.starts_with(system); });
  });
  return paths;
}

std::string contents_of(const fs::path& path) {
  auto bytes = os::read_file(path);
  if (!bytes)
    refuse("the client cannot read " + path.string() + ", which is part of its program");
  return std::move(*bytes);
}

packed_program pack(const bundle<std::string>& parts) {
  const auto encoded = encode(parts);
  const auto bytes = std::as_bytes(std::span{encoded});
  try {
    auto file = os::make_memory_file(os::store_file_name, bytes.size());
    os::write_at(file.get(), 0, bytes);
    return {name_of(bytes), std::move(file)};
  } catch (const std::system_error& failure) {
    refuse(failure.what());
  }
}

constexpr std::size_t environments_max = 256;
constexpr std::uint64_t environment_bytes_max = 2ULL << 30;
std::mutex environments_mutex;
std::map<std::string, os::descriptor> environments;
std::uint64_t environment_bytes = 0;

} // namespace

packed_program pack_own_program() {
  bundle<std::string> parts{own_architecture(), {}};
  const auto executable = fs::path{program_invocation_short_name}.filename().string();
  parts.second["bin/" + (executable.empty() ? "program" : executable)] =
      contents_of(os::own_executable());
  for (const fs::path library : own_libraries())
    parts.second["lib/" + library.filename().string()] = contents_of(library);
  return pack(parts);
}

std::string keep_environment(std::string_view archive) {
  auto packed = pack({"", {{"bin/environment.zip", std::string{archive}}}});
  const std::lock_guard held{environments_mutex};
  if (!environments.contains(packed.name)) {
    if (environment_bytes + archive.size() > environment_bytes_max ||
        environments.size() == environments_max)
      refuse(fmt::format("this process has made {} environments of {} in all, and can keep no more",
                         environments.size(), format_size(environment_bytes)));
    environment_bytes += archive.size();
    environments.emplace(packed.name, std::move(packed.file));
  }
  return packed.name;
}

std::optional<packed_program> kept_environment(const std::string& name) {
  const std::lock_guard held{environments_mutex};
  const auto found = environments.find(name);
  if (found == environments.end())
    return std::nullopt;
  return packed_program{name, os::open_file(os::shared_path(found->second.get()), O_RDWR)};
}

std::optional<wire::source> source_of_program(std::string_view name) {
  if (name.size() < hash_digits + 2 || name.find_first_not_of("0123456789abcdef") != hash_digits ||
      name[hash_digits] != '-')
    return std::nullopt;
  const auto number = [](std::string_view digits, int base, std::uint64_t& into) {
    const auto [end, fault] = std::from_chars(digits.begin(), digits.end(), into, base);
    return end == digits.end() && fault == std::errc{};
  };
  wire::source source;
  if (number(name.substr(0, 16), 16, source.id.origin) &&
      number(name.substr(16, 16), 16, source.id.number) &&
      number(name.substr(hash_digits + 1), 10, source.size))
    return source;
  return std::nullopt;
}

void unpack_program(std::string_view name, std::span<const std::byte> bytes,
                    const fs::path& directory) {
  if (name_of(bytes) != name)
    refuse("the program arrived damaged");
  value_decoder decoder{bytes};
  const auto [architecture, files] = read_value<bundle<std::string_view>>(decoder.root());
  if (!architecture.empty() && architecture != own_architecture())
    refuse(fmt::format("the program is built for {}, and host {} is {}", architecture,
                       os::host_name(), own_architecture()));
  for (const auto& [path, contents] : files) {
    const auto folder = fs::path{path}.parent_path();
    if (folder != "bin" && folder != "lib")
      refuse(fmt::format("the program holds a file '{}' that has no place in it", path));
    fs::create_directories(directory / folder);
    os::write_file_atomically(directory / path, contents, 0700);
  }
}

} // namespace roost
