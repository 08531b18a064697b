#include "runtime/executors/executors.hpp"
#include "runtime/tasks/gang_submission.hpp"

namespace roost {

namespace {

wire::task_spec spec_for(client_session& session, const command& what, const task_options& options,
                         bool takes_output) {
  if (takes_output && session.port().on_behalf_of().parent)
    throw error{invalid_request{
        {}, "a task cannot take a command's output; that goes to its job's client"}};
  if (std::ranges::any_of(what.arguments, [](const auto& x) { return x.find('\0') != x.npos; }))
    throw error{invalid_request{{}, "a command's argument cannot hold a NUL byte"}};
  auto spec = roost::spec_for(command_function, options);
  spec.is_command = true;
  if (!what.arguments.empty())
    spec.label = what.arguments.front().substr(0, 200);
  return spec;
}

std::function<void(const wire::output&)> adapt(output_handler take) {
  if (!take)
    return {};
  return [take = std::move(take)](const wire::output& piece) {
    take({piece.attempt, piece.is_stderr, piece.bytes});
  };
}

} // namespace

future<void> client::run(const command& what, output_handler on_output) const {
  call_batch calls{*session_, [&] { return spec_for(*session_, what, options_, !!on_output); }};
  future<void> done{
      calls.add([&](value_writer to) { write_value(to, what); }, adapt(std::move(on_output)))};
  calls.flush();
  return done;
}

future<void> client::run_gang(const gang_shape& shape, const command& what,
                              output_handler on_output) const {
  const auto spec = [&, takes_output = !!on_output] {
    if (what.stdout_file || what.stderr_file)
      throw error{invalid_request{{}, "a gang's members would all write to the same files"}};
    return spec_for(*session_, what, options_, takes_output);
  };
  return future<void>{submit_gang(
      *session_, spec, shape, [&](value_writer to) { write_value(to, what); },
      adapt(std::move(on_output)))};
}

} // namespace roost
