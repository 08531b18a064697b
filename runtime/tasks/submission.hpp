#pragma once

#include "actors/client/client_session.hpp"

#include <roost/client.hpp>

namespace roost {

/// The spec of tasks with these options, with only the variables of an environment. Throws
/// `invalid_request` for an option that makes no sense.
wire::task_spec spec_for(std::string function, const task_options& options);
/// Completes such a spec with the environment of its client's workers.
void run_in(client_port& port, wire::task_spec& spec);
/// The spec for a function of this program. Also throws if the function is not registered, or the
/// program cannot be sent.
wire::task_spec spec_for(client_session& to, detail::erased_function function,
                         const task_options& options);

/// Makes the spec that of tasks with so many outputs. Throws if there cannot be that many.
void set_outputs(wire::task_spec& spec, std::size_t count);

struct encoded_arguments {
  wire::call call{};     ///< Its id is not set yet.
  future_handle large{}; ///< Set if the arguments became an object. Keep it until the call is sent.
};

/// Encodes a call's arguments. Throws if they cannot be sent.
encoded_arguments encode_arguments(client_session& session,
                                   const std::function<void(value_writer)>& write);

/// Turns calls into messages, a few hundred at a time, so that work starts while more is written.
class call_batch {
public:
  call_batch(client_session& to, std::string function, const task_options& options);
  /// If `spec` throws, every call fails with that error.
  call_batch(client_session& to, const std::function<wire::task_spec()>& spec);

  [[nodiscard]] wire::task_spec& spec() { return spec_; }
  /// Makes every call added from now on fail with this error.
  void refuse(const error& why) { refusal_ = why; }
  future_handle add(const std::function<void(value_writer)>& write_arguments,
                    std::function<void(const wire::output&)> on_output = {},
                    std::function<void(wire::event)> on_event = {});
  void flush();

private:
  client_session& session_;
  wire::task_spec spec_;
  error refusal_;
  std::vector<wire::call> calls_;
  std::vector<future_handle> futures_;
};

} // namespace roost
