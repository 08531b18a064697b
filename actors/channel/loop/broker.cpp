// A process's one CAF broker, on a multiplexer that the calling thread runs.

#include "actors/base/blocked_signals.hpp"
#include "actors/channel/loop/event_loop.hpp"
#include "actors/channel/loop/helpers.hpp"
#include "actors/channel/session/greeting.hpp"
#include "actors/channel/session/reasons.hpp"
#include "actors/os/memory/library_pages.hpp"
#include "actors/os/network/sockets.hpp"
#include "actors/os/short_wait.hpp"
#include "actors/os/shortage.hpp"
#include "actors/os/watch_set.hpp"

#include <algorithm>
#include <thread>
#include <unordered_map>

#include <sys/socket.h>

namespace roost::channel {

namespace {

namespace network = caf::io::network;

// A scribe (CAF's handler of a connection) zeroes its buffer before each read, so the buffer
// follows the size of recent reads.
constexpr std::size_t read_bytes_min = 4 << 10;
constexpr std::size_t read_bytes_max = 256 << 10;

/// Joins the descriptors that cannot be scribes to the multiplexer. They are not added to it one by
/// one, since it lets go of a descriptor only between rounds, when its number may be in use again.
class watcher final : public network::event_handler {
public:
  // `fd_` is set afterwards, since the base class would change the flags of one that it is given.
  explicit watcher(network::default_multiplexer& multiplexer)
      : event_handler{multiplexer, network::invalid_native_socket} {
    fd_ = watched.any_ready();
    backend().add(network::operation::read, fd_, this);
  }
  ~watcher() override { fd_ = network::invalid_native_socket; } // Or it would be closed twice.

  void handle_event(network::operation) override { watched.dispatch(); }
  void removed_from_loop(network::operation) override {}
  void graceful_shutdown() override { backend().del(network::operation::read, fd_, this); }

  os::watch_set watched;
};

class broker final : public caf::io::broker, public event_loop {
public:
  broker(caf::actor_config& config, peer_kind kind) : caf::io::broker{config}, kind_{kind} {}

  const char* name() const override { return name_of(kind_); }

  caf::behavior make_behavior() override {
    caf_versions::drop_other_messages(*this);
    caf_versions::ignore_errors(*this);
    caf_versions::on_down(*this, [this](const caf::actor_addr& source) {
      from_helper([&] { helpers_.died(source); });
    });
    return {
        [this](const caf::io::new_data_msg& m) { guarded([&] { on_data(m); }); },
        [this](const caf::io::data_transferred_msg& m) { guarded([&] { on_written(m); }); },
        [this](const caf::io::connection_closed_msg& m) { guarded([&] { on_closed(m.handle); }); },
        [this](const work_done& m) { from_helper([&] { helpers_.answered(m); }); },
    };
  }

  /// Runs the loop until the client has finished. Returns what the client threw, if anything.
  std::exception_ptr run(const client_factory& make_client) {
    std::unique_ptr<loop_client> client;
    guarded([&] {
      watcher_.emplace(multiplexer());
      timer_ = os::make_timer();
      watch(timer_.get(), readiness::readable, [this] {
        os::clear_event(timer_.get());
        armed_.reset();
      });
      client = make_client(*this);
    });
    while (!thrown_) {
      std::optional<time_point> deadline;
      guarded([&] { deadline = client->settle(); });
      if (thrown_ || client->finished())
        break;
      wait(deadline);
    }
    stopped_ = true;
    client.reset();
    let_go();
    return std::exchange(thrown_, nullptr);
  }

  std::unique_ptr<connection> attach(os::descriptor socket, connection::reader& reader) override {
    const auto handle = add_scribe(socket.release());
    configure_read(handle, caf::io::receive_policy::at_most(read_bytes_min));
    ack_writes(handle, true);
    return std::make_unique<scribe_connection>(*this, handle, reader);
  }

  void watch(int descriptor, readiness wanted, std::function<void()> ready) override {
    watcher_->watched.add(descriptor, wanted == readiness::writable,
                          [this, ready = std::move(ready)] { guarded(ready); });
  }

  void unwatch(int descriptor) override { watcher_->watched.remove(descriptor); }

  void offload(helper who, std::function<void()> work,
               std::function<void(const error&)> then) override {
    helpers_.offload(who, std::move(work), std::move(then));
  }

  std::vector<wire::helper_status> helpers() const override { return helpers_.status(); }
  time_point now() const override { return now_; }

private:
  class scribe_connection final : public connection {
  public:
    scribe_connection(broker& owner, caf::io::connection_handle handle, reader& first)
        : connection{first}, owner_{owner}, handle_{handle} {
      owner_.connections_[handle_] = this;
    }

    ~scribe_connection() override {
      if (attached_) {
        owner_.connections_.erase(handle_);
        owner_.closing_.push_back(handle_);
      }
    }

    void write(std::span<const std::string_view> pieces) override {
      if (!attached_)
        return;
      // Going through the scribe would cost a round of the multiplexer and two more system calls.
      auto sent = congested_ ? 0 : os::send_some(descriptor(), pieces);
      for (auto piece : pieces) {
        const auto skipped = std::min(sent, piece.size());
        sent -= skipped;
        piece.remove_prefix(skipped);
        if (!piece.empty()) {
          owner_.write(handle_, piece.size(), piece.data());
          congested_ = true;
        }
      }
      if (congested_)
        owner_.flush(handle_);
    }

    bool congested() const override { return congested_ || !attached_; }
    int descriptor() const override { return attached_ ? static_cast<int>(handle_.id()) : -1; }

  private:
    friend class broker;

    broker& owner_;
    caf::io::connection_handle handle_;
    std::size_t read_bytes_ = read_bytes_min;
    bool congested_ = false;
    bool attached_ = true;
  };

  network::default_multiplexer& multiplexer() {
    return static_cast<network::default_multiplexer&>(backend());
  }

  scribe_connection* find(caf::io::connection_handle handle) {
    const auto found = connections_.find(handle);
    return found == connections_.end() ? nullptr : found->second;
  }

  /// Nothing may be thrown through CAF, which would end the actor and lose the exception.
  template <class Handler>
  void guarded(const Handler& handler) {
    if (thrown_ || stopped_)
      return;
    now_ = std::chrono::steady_clock::now();
    try {
      handler();
    } catch (...) {
      thrown_ = std::current_exception();
    }
  }

  /// Handles a helper's message. The broker's end waits for the helpers, so their messages are
  /// handled even after the client has stopped.
  template <class Handler>
  void from_helper(const Handler& handler) {
    if (!thrown_ && !stopped_)
      return guarded(handler);
    helpers_.begin_ending();
    handler();
  }

  void on_data(const caf::io::new_data_msg& message) {
    auto* from = find(message.handle);
    if (from == nullptr)
      return;
    const auto wanted = std::clamp(std::max(4 * message.buf.size(), from->read_bytes_ / 2),
                                   read_bytes_min, read_bytes_max);
    if (std::exchange(from->read_bytes_, wanted) != wanted)
      configure_read(message.handle, caf::io::receive_policy::at_most(wanted));
    from->current_reader().arrived(
        {reinterpret_cast<const char*>(message.buf.data()), message.buf.size()});
  }

  void on_written(const caf::io::data_transferred_msg& message) {
    if (auto* to = find(message.handle); to != nullptr && message.remaining == 0) {
      to->congested_ = false;
      to->current_reader().drained();
    }
  }

  void on_closed(caf::io::connection_handle handle) {
    // Read what is left: a failed write ends the scribe at once, when the socket may still hold the
    // peer's last bytes.
    std::vector<char> rest(read_bytes_min);
    while (auto* from = find(handle)) {
      const auto count = ::recv(from->descriptor(), rest.data(), rest.size(), MSG_DONTWAIT);
      if (count > 0) {
        from->current_reader().arrived({rest.data(), static_cast<std::size_t>(count)});
      } else {
        from->attached_ = false;
        connections_.erase(handle);
        from->current_reader().ended({});
      }
    }
    std::erase(closing_, handle); // Its number is about to be reused.
  }

  void wait(std::optional<time_point> deadline) {
    tidy();
    const bool due = deadline && *deadline <= now_;
    // A deadline that moves later leaves the timer alone: one early wake-up is cheaper.
    if (deadline && !due && (!armed_ || *deadline < *armed_)) {
      os::set_timer(timer_.get(), deadline);
      armed_ = deadline;
    }
    // A client's next event is often the answer to this one, or its program's next request.
    bool had_events = false;
    if (kind_ == peer_kind::client && !due)
      os::yield_briefly([&] { return had_events = multiplexer().poll_once(false); });
    if (!had_events)
      multiplexer().poll_once(!due);
  }

  /// Closes the connections that were dropped. Inside a round this would free handlers that still
  /// have events.
  void tidy() {
    // A scribe that is closed before the multiplexer has registered it is never released.
    multiplexer().handle_internal_events();
    for (const auto& handle : closing_) {
      // Without this, unsent bytes would hold the scribe for as long as the peer does not read.
      ::shutdown(static_cast<int>(handle.id()), SHUT_RDWR);
      close(handle);
    }
    closing_.clear();
    multiplexer().handle_internal_events();
  }

  void let_go() {
    if (watcher_) {
      watcher_->watched.clear();
      watcher_->graceful_shutdown();
    }
    tidy();
    // A helper's answer marks this broker as scheduled a moment before it wakes the multiplexer. An
    // exit message that came in between would never be run, so every answer is heard first.
    helpers_.begin_ending();
    while (!helpers_.is_idle())
      multiplexer().poll_once(true);
    helpers_.stop();
  }

  peer_kind kind_;
  time_point now_;
  std::exception_ptr thrown_;
  bool stopped_ = false;
  os::descriptor timer_;
  std::optional<time_point> armed_;
  std::unordered_map<caf::io::connection_handle, scribe_connection*> connections_;
  std::vector<caf::io::connection_handle> closing_;
  std::optional<watcher> watcher_;
  helper_supervisor helpers_{*this};
};

/// CAF ends the whole process if it cannot have its descriptors and threads. A worker is spared the
/// time of this check, since its nanny finds the cause of such an end.
void require_room_for_caf(peer_kind kind) {
  constexpr std::size_t threads = 8;
  if (kind == peer_kind::worker)
    return;
  try {
    const auto action = std::string{"start a "} + name_of(kind);
    os::require_descriptors_for(os::descriptor_use::new_peer, action);
    os::require_threads(threads, action);
  } catch (const os::shortage& lack) {
    throw error{environment_failed{{}, lack.what()}};
  }
}

} // namespace

void run_event_loop(peer_kind kind, const client_factory& make_client) {
  require_room_for_caf(kind);
  caf::actor_system_config config;
  caf_versions::configure(config, helper_threads(kind));
  std::optional<caf::actor_system> system;
  {
    const blocked_signals blocked;
    // If CAF is refused a thread, it crashes or hangs as the exception unwinds its constructor. On
    // a thread that has no handler nothing is unwound, and the process ends at once.
    std::thread{[&] { system.emplace(config); }}.join();
  }
  auto multiplexer = caf_versions::polled_multiplexer(*system);
  multiplexer->thread_id(std::this_thread::get_id());

  caf::actor_config placement{multiplexer.get()};
  auto actor = system->spawn_class<broker, caf::no_spawn_options>(placement, kind);
  while (multiplexer->try_run_once()) {
  }
  os::release_library_pages(
      {"libstdc++", "libm.", "libcaf_", "libcapnp", "libkj", "libspdlog", "libcrypto", "libssl"});
  const auto thrown =
      static_cast<broker*>(caf::actor_cast<caf::abstract_actor*>(actor))->run(make_client);

  caf::anon_send_exit(std::exchange(actor, nullptr), caf::exit_reason::kill);
  while (multiplexer->try_run_once()) {
  }
  multiplexer.reset();
  system.reset();
  if (thrown)
    std::rethrow_exception(thrown);
}

} // namespace roost::channel
