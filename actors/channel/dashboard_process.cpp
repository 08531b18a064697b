#include "actors/channel/dashboard_process.hpp"

#include "actors/os/network/sockets.hpp"

#include <roost/error.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <openssl/hmac.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <dlfcn.h>
#include <fcntl.h>
#include <filesystem>
#include <span>
#include <unistd.h>

namespace roost {

namespace {

constexpr const char* program_name = "roost-dashboard";

std::string token_from(const std::string& secret) {
  if (secret.empty())
    return fmt::format("{:016x}{:016x}", os::random_number(), os::random_number());
  constexpr std::array<unsigned char, 9> purpose{'d', 'a', 's', 'h', 'b', 'o', 'a', 'r', 'd'};
  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  if (HMAC(EVP_sha256(), secret.data(), static_cast<int>(secret.size()), purpose.data(),
           purpose.size(), digest.data(), nullptr) == nullptr)
    throw std::runtime_error{"OpenSSL cannot derive its token"};
  return fmt::format("{:02x}", fmt::join(std::span{digest}.first(16), ""));
}

os::host_port place_of(const std::string& address) {
  if (address.find_first_not_of("0123456789") == std::string::npos)
    return os::split_address("127.0.0.1:" + (address.empty() ? "0" : address));
  return os::split_address(address.starts_with(':') ? "127.0.0.1" + address : address);
}

/// Finds roost-dashboard: beside this program, where the roost command has it; in bin/ beside the
/// library that holds this code, where the Python package has it; or else on the PATH.
std::string program() {
  namespace fs = std::filesystem;
  std::error_code ignored;
  std::vector folders{fs::read_symlink("/proc/self/exe", ignored).parent_path()};
  if (Dl_info library{}; ::dladdr(reinterpret_cast<void*>(&program), &library) != 0)
    folders.push_back(fs::path{library.dli_fname}.parent_path() / "bin");
  for (const auto& folder : folders)
    if (folder.is_absolute() && ::access((folder / program_name).c_str(), X_OK) == 0)
      return folder / program_name;
  return program_name;
}

} // namespace

void print_dashboard_link(const std::string& link) {
  std::printf("Dashboard: %s\n", link.c_str());
  static_cast<void>(std::fflush(stdout));
}

dashboard_process::dashboard_process(const std::string& address, const std::string& secret) {
  try {
    auto place = place_of(address);
    const auto where = os::resolve(place).front();
    listener_ = os::listen_on(where);
    token_ = token_from(secret);
    place.port = os::local_endpoint(listener_.get()).numeric().port;
    if (where.is_wildcard())
      place.host = os::host_name();
    link_ = fmt::format("http://{}/?token={}", os::join_address(place), token_);
  } catch (const std::exception& fault) {
    throw error{invalid_request{
        {}, fmt::format("the dashboard cannot be served at '{}': {}", address, fault.what())}};
  }
}

os::descriptor dashboard_process::launch(const std::string& link_directory) {
  try {
    auto [ours, theirs] = os::socket_pair();
    os::spawn_options options{
        .program = program(),
        .arguments = {program_name},
        .environment = os::current_environment(),
        .descriptors = {{dashboard_listener, listener_.get()}, {dashboard_parent, theirs.get()}},
        .new_session = true};
    if (::fcntl(STDERR_FILENO, F_GETFD) != -1)
      options.descriptors.emplace_back(STDERR_FILENO, STDERR_FILENO);
    if (!link_directory.empty())
      options.arguments.push_back(link_directory);
    os::set_variable(options.environment, dashboard_token_variable, token_, true);
    child_ = os::spawn(options);
    return std::move(ours);
  } catch (const std::system_error& fault) {
    throw error{invalid_request{
        {},
        fmt::format("the dashboard needs the program {}, which is installed beside the roost "
                    "command; put that folder on the PATH ({})",
                    program_name, fault.what())}};
  }
}

std::string dashboard_process::stop() {
  if (!std::exchange(child_.exit_watch, {}))
    return {};
  try {
    if (const auto ended = os::try_reap(child_.pid))
      return os::describe(*ended);
    ::kill(child_.pid, SIGKILL);
    return os::describe(os::reap(child_.pid));
  } catch (const std::system_error&) {
    return "an unknown status"; // The host program has reaped the child itself.
  }
}

} // namespace roost
