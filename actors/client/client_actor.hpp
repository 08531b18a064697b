#pragma once

#include "actors/client/client_session.hpp"
#include "actors/store/call_routes.hpp"
#include "actors/store/object_store.hpp"

#include <map>
#include <set>

namespace roost {

struct client_settings {
  peer_id self = 0;
  std::uint64_t site = 0;
  /// Whether the nannies run this very program already, so that it need not be sent.
  bool program_is_there = false;
  /// Opens the channel to the scheduler.
  std::function<channel_id(hub&)> connect{};
  /// The key with which nannies are dialled, asked once the scheduler has answered.
  std::function<std::string()> key{};
  /// Opens a channel to the one nanny of a local cluster.
  std::function<channel_id(hub&)> connect_nanny{};
  /// What runs its functions, if that is not this program.
  wire::environment environment{};
  /// Takes what tasks print, in place of this process's own streams.
  std::function<void(const wire::output&)> print{};
};

/// The role of a client that is a program of its own: it carries its session's messages, keeps what
/// it puts until a nanny has it, fetches large results, and delivers what tasks print.
class client_actor : public role, public client_port, private store_listener {
public:
  explicit client_actor(client_settings settings);

  /// Runs the broker on this thread until `stop`, or until the scheduler is lost.
  void run(client_session& session);
  /// Whether the calling thread is one that a client runs handlers and callbacks on.
  static bool is_own_thread();
  /// Any thread may call these.
  void stop();
  /// Waits for the scheduler's welcome. Returns why the client ended first, or a timeout.
  error await_welcome(deadline until);
  /// Waits until the broker has ended, and returns why it did.
  error await_end(deadline until);

  void wake() override;
  peer_id store(object_id id, std::span<const std::span<const std::byte>> pieces) override;
  std::variant<loaded_object, load_failure> load(const wire::source& source) override;
  [[nodiscard]] submitter on_behalf_of() const override;
  bool offer_environment(const std::string& name) override;
  [[nodiscard]] bool is_local() const override { return !!settings_.connect_nanny; }
  wire::environment environment() override;
  void report(const wire::waiting& waits) override;
  [[nodiscard]] bool is_awaited() const override { return awaiting_threads_ > 0; }

private:
  using pin_answer = std::variant<wire::location, load_failure>;

  void start(hub& host) override;
  void opened(channel_id channel, const peer_info& peer) override;
  void received(channel_id channel, wire::message&& message,
                std::span<const std::byte> payload) override;
  void closed(channel_id channel, const error& reason) override;
  std::optional<time_point> settle() override;

  void reserved(ticket /*request*/, result<wire::location> /*place*/) override {}
  void pinned(ticket request, std::vector<wire::location> places) override;
  void pin_failed(ticket request, const pin_failure& why) override;
  void fetched(object_id /*id*/) override {}

  /// Has the broker's thread do it, unless the broker has ended.
  void post(std::function<void()> work);
  void take_work();
  void offer(object_id id, os::descriptor file, std::uint64_t size);
  void deliver(wire::output piece);
  /// A nanny has the value, or nobody needs it.
  void confirm(object_id id);
  void keep(object_id id);
  void answer(ticket request, pin_answer with);
  void end(const error& why);

  const client_settings settings_;
  const os::descriptor wake_ = os::make_event();
  const std::shared_ptr<store::spare_files> spares_;

  std::atomic<int> awaiting_threads_ = 0; ///< In `store` or `load`.
  std::once_flag packed_;
  std::string program_;

  client_session* session_ = nullptr; ///< Set before the scheduler's welcome.

  // The broker's thread only.
  hub* hub_ = nullptr;
  std::optional<object_store> store_;
  std::optional<call_routes> routes_;
  channel_id scheduler_ = 0;
  std::map<object_id, std::size_t> readers_;
  std::set<object_id> kept_; ///< What a nanny has, and may have to be sent again.

  std::mutex mutex_;
  std::condition_variable changed_;
  std::set<std::string> offered_environments_;
  std::vector<std::function<void()>> work_;
  std::map<object_id, std::uint64_t> unconfirmed_; ///< Sizes of what no nanny has yet.
  std::uint64_t unconfirmed_bytes_ = 0;
  std::map<ticket, pin_answer> pin_answers_;
  ticket last_ticket_ = 0;
  bool welcomed_ = false;
  error ended_;
};

} // namespace roost
