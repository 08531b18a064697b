#pragma once

#include "actors/nanny/nanny_actor.hpp"

#include <roost/options.hpp>

#include <string>
#include <vector>

// How one program becomes each of Roost's roles.

namespace roost {

/// The descriptors with which a local cluster starts its scheduler and its nanny.
enum local_descriptor : std::uint8_t {
  local_stderr = 3, ///< Until `init`, standard error is a file that the client reads if it fails.
  local_peer,       ///< The scheduler's socket to the nanny, and the nanny's to the scheduler.
  local_settings,   ///< The file with the nanny's settings.
  local_client = local_settings, ///< The scheduler's socket to the client.
  local_caller,                  ///< The nanny's socket to the client, for actors' calls.
  /// The socket on which the client asks the scheduler to listen.
  local_control = local_caller,
};

/// A program that cannot be started again in another role, such as a Python interpreter.
struct guest_program {
  std::string roost_command{}; ///< The executable that takes the roles in its place.
  std::function<wire::environment(peer_id client)>
      environment{};                                ///< What runs a client's functions.
  std::function<void(const wire::output&)> print{}; ///< Takes what its tasks print.
};

/// Such a program calls this in place of `roost::init`, before it makes a client.
void init_as_guest(guest_program guest);
/// What `init_as_guest` was given; empty if it was not called.
const guest_program& guest();
/// The executable to start as a scheduler or a nanny.
std::string role_program();

/// Throws `invalid_request` unless `roost::init` has been called.
void require_init(const char* caller);
/// The program's arguments, as `init` got them.
const std::vector<std::string>& program_arguments();

/// What this process may use of its host: no more than a batch system has granted it there, which
/// not every site enforces.
unsigned own_cores();
std::uint64_t own_memory();

/// A nanny's settings for these options, with defaults from what this host has. Throws
/// `invalid_request`.
nanny_settings settings_for(const local_options& options);
std::string encode_local_settings(const nanny_settings& settings);

} // namespace roost
