#include "actors/channel/connection/attempt.hpp"

#include "actors/channel/session/reasons.hpp"

#include <roost/units.hpp>

#include <system_error>

namespace roost::channel {

attempt::attempt(event_loop& loop, const os::endpoint& to, tls_keys keys,
                 std::chrono::nanoseconds timeout, owner& parent,
                 std::optional<proxy_tunnel> tunnel)
    : loop_{loop}, owner_{parent}, address_{os::join_address(to.numeric())}, keys_{std::move(keys)},
      tunnel_{std::move(tunnel)}, timeout_{timeout}, deadline_{loop.now() + timeout},
      socket_{os::start_connect(to)} {
  loop_.watch(socket_.get(), readiness::writable, [this] { connected(); });
}

void attempt::connected() {
  if (const int problem = os::connect_result(socket_.get()); problem != 0)
    return ended(host_lost{{}, std::generic_category().message(problem)});
  if (!tunnel_)
    return begin_tls();
  if (const auto failure = thrown_by([this] { tunnel_->request(socket_.get()); }))
    return ended(failure);
  heard();
  loop_.unwatch(socket_.get());
  loop_.watch(socket_.get(), readiness::readable, [this] { hear_proxy(); });
}

void attempt::hear_proxy() {
  bool is_open = false;
  if (const auto failure = thrown_by([&] { is_open = tunnel_->read_answer(socket_.get()); }))
    ended(failure);
  else if (is_open)
    begin_tls();
}

void attempt::begin_tls() {
  loop_.unwatch(socket_.get());
  stage_ = stage::securing;
  heard();
  if (const auto failure = thrown_by([this] {
        connection_ = secure(loop_, std::move(socket_), tls_side::client, keys_, *this);
      }))
    ended(failure);
}

void attempt::secured() {
  stage_ = stage::secured;
  owner_.progressed();
}

void attempt::greet(const wire::hello& ours) {
  stage_ = stage::greeting;
  heard();
  const auto frame = framed(ours);
  const std::string_view piece = frame;
  connection_->write({&piece, 1});
}

void attempt::arrived(std::string_view bytes) {
  const auto status = answer_.read(bytes);
  if (stage_ != stage::greeting || status == greeting_reader::status::rubbish)
    return ended(lost({}, "holds the key, but did not answer with a hello"));
  if (status == greeting_reader::status::complete) {
    stage_ = stage::done;
    owner_.answered(address_, std::move(connection_), answer_.hello(), bytes);
  }
}

void attempt::time_out() {
  ended(host_lost{{},
                  (stage_ == stage::connecting ? "no answer in " : "connected, but silent for ") +
                      format_time(timeout_)});
}

void attempt::ended(const error& cause) {
  cancel();
  owner_.failed(address_, cause ? cause : lost({}, "closed the connection in the handshake"));
}

void attempt::cancel() {
  if (socket_)
    loop_.unwatch(socket_.get());
  socket_.reset();
  connection_.reset();
  stage_ = stage::done;
}

} // namespace roost::channel
