#include "runtime/config/cluster_file.hpp"
#include "runtime/executors/executors.hpp"
#include "runtime/hosting/connection.hpp"
#include "runtime/hosting/hosting.hpp"
#include "runtime/tasks/submission.hpp"
#include "runtime/tasks/waiting.hpp"

namespace roost {

client::client(std::shared_ptr<connection> link)
    : connection_{std::move(link)}, session_{&connection_->session()} {}

client client::local(const local_options& options) {
  require_init("client::local");
  const auto self = new_identity();
  auto cluster = std::make_unique<local_cluster>(options, self);
  client_settings settings{
      .self = self,
      .site = self,
      .program_is_there = true,
      .connect = [its = cluster.get()](hub& host) { return host.adopt(its->take_socket()); },
      .connect_nanny =
          [its = cluster.get()](hub& host) { return host.adopt(its->take_nanny_socket()); }};
  auto link = std::make_shared<connection>(std::move(settings), std::move(cluster));
  link->await_welcome(deadline_after(seconds{60}));
  return client{std::move(link)};
}

client client::connect(const std::string& cluster_file, const connect_options& options) {
  require_init("client::connect");
  const auto finder = std::make_shared<cluster_finder>(cluster_file);
  client_settings settings{
      .self = new_identity(),
      .connect = [=](hub& host) { return host.dial(dial_for(finder, options.patience)); },
      .key = [finder] { return finder->key(); }};
  auto link = std::make_shared<connection>(std::move(settings), nullptr);
  link->await_welcome({});
  return client{std::move(link)};
}

client client::allocated() {
  if (!has_further_nodes())
    return local();
  auto cluster = std::make_unique<allocation_cluster>();
  auto joined = connect(cluster->cluster_file());
  joined.connection_->own(std::move(cluster));
  await_all_nodes(joined);
  return joined;
}

client client::current() {
  if (this_worker() == nullptr)
    throw error{invalid_request{{}, "client::current was called outside a task"}};
  return client{std::make_shared<connection>(this_worker()->session())};
}

client client::options(task_options with) const {
  auto copy = *this;
  copy.options_ = std::move(with);
  return copy;
}

future_handle client::put_value(const std::function<void(value_writer)>& write) const {
  try {
    value_encoder value;
    write(value.root());
    return session_->put(value, put_by::user);
  } catch (const error& failure) {
    return session_->put(failure);
  }
}

void client::close() const {
  connection_->close();
}

} // namespace roost
