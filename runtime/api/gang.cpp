#include "actors/os/process.hpp"
#include "actors/worker/membership.hpp"
#include "runtime/tasks/gang_submission.hpp"

#include <array>
#include <map>
#include <set>

namespace roost {

void shape_as_gang(wire::task_spec& spec, wire::call& call, const gang_shape& shape) {
  if (shape.size < 0 || (shape.size == 0 && !shape.per_host && shape.partitions.empty()))
    throw error{invalid_request{{}, "a gang needs a size of 1 or more, per_host, or partitions"}};
  spec.gang = {.size = static_cast<std::uint32_t>(shape.size),
               .one_per_host = shape.per_host,
               .shared_inputs = call.inputs};
  std::set<object_id> inputs{call.inputs.begin(), call.inputs.end()};
  for (const auto& each : shape.partitions) {
    spec.gang.partitions.push_back(each.id());
    if (inputs.insert(each.id()).second)
      call.inputs.push_back(each.id());
  }
}

future_handle submit_gang(client_session& session, const std::function<wire::task_spec()>& spec,
                          const gang_shape& shape,
                          const std::function<void(value_writer)>& write_arguments,
                          std::function<void(const wire::output&)> on_output) {
  try {
    auto described = spec();
    auto arguments = encode_arguments(session, write_arguments);
    auto& call = arguments.call;
    shape_as_gang(described, call, shape);
    auto future = session.mint();
    future->handle_with({std::move(on_output)});
    call.id = future->id();
    session.submit(described, {std::move(call)}, {&future, 1});
    return future;
  } catch (const error& failure) {
    return session.put(failure);
  }
}

future_handle
detail::gang_submission::add(const std::function<void(value_writer)>& write_arguments) const {
  return submit_gang(
      session, [&] { return spec_for(session, function, options); }, shape, write_arguments);
}

struct gang_member::state {
  explicit state(decode_context* context) : inputs{context} {}

  membership place;
  os::scoped_variables variables{place.variables()};
  decode_context* inputs;
  std::map<std::size_t, value_decoder> partitions;
};

gang_member::gang_member(decode_context* inputs) : state_{std::make_shared<state>(inputs)} {}

int gang_member::rank() const {
  return static_cast<int>(state_->place.roster().rank);
}

int gang_member::local_rank() const {
  return static_cast<int>(state_->place.local_rank());
}

int gang_member::size() const {
  return static_cast<int>(addresses().size());
}

const std::vector<std::string>& gang_member::addresses() const {
  return state_->place.roster().addresses;
}

int gang_member::listener() const {
  return state_->place.listener();
}

std::vector<std::string> gang_member::spare_addresses() const {
  return state_->place.spare_addresses();
}

void gang_member::regroup() const {
  state_->place.regroup();
  throw error{environment_failed{
      {}, "its port " + spare_addresses()[state_->place.roster().rank] + " could not be bound"}};
}

const std::vector<std::uint32_t>& gang_member::partition_indices() const {
  return state_->place.roster().partitions;
}

value_reader gang_member::partition(std::size_t position) const {
  const auto bytes = state_->inputs->input(state_->place.roster().objects.at(position));
  return state_->partitions.try_emplace(position, bytes, state_->inputs, "partition")
      .first->second.root();
}

void gang_member::barrier() const {
  state_->place.all().barrier();
}

void gang_member::broadcast_bytes(std::string& bytes, int root) const {
  state_->place.all().broadcast(bytes, static_cast<std::size_t>(root));
}

void gang_member::reduce_bytes(std::span<std::byte> data, std::size_t element_bytes, bool floating,
                               reduction how, const collective::combiner& combine) const {
  static constexpr std::array names{"sum", "min", "max"};
  state_->place.all().allreduce(data, element_bytes,
                                names.at(static_cast<std::size_t>(how)) +
                                    std::string{floating ? ", float" : ", int"} +
                                    std::to_string(8 * element_bytes),
                                combine);
}

} // namespace roost
