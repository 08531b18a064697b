#pragma once

#include "actors/worker/calls/answer_writer.hpp"
#include "actors/worker/calls/own_calls.hpp"

namespace roost {

/// The main loop of an actor's incarnation. It claims each call and runs it, or starts it on
/// another thread if calls may overlap.
class call_loop : public actor_services {
public:
  call_loop(worker_actor& actor, client_session& session, uplink& nanny, outcome_writer& writer)
      : actor_{actor}, session_{session}, uplink_{nanny}, answers_{session, nanny, writer} {}

  void serve(actor_executor& object, const running_task& incarnation) override;
  void stop() override;
  void checkpoint() override;
  object_id add_timer(std::shared_ptr<void> callback, seconds delay,
                      std::optional<seconds> period) override;
  object_id add_monitor(std::shared_ptr<void> callback, std::shared_ptr<actor_link> other) override;
  void cancel(object_id id) override { own_.cancel(id); }
  [[nodiscard]] object_id id() const override;

private:
  void begin(actor_executor& object, const running_task& incarnation);
  void take_calls(actor_executor& object);
  void end(actor_executor& object);
  [[nodiscard]] bool is_ending() const;
  void queue_own_calls(time_point now);
  std::chrono::nanoseconds run(actor_executor& object, wire::invocation& call, time_point started);
  void start(actor_executor& object, wire::invocation&& call, time_point started);
  void own_call_ended(object_id id);

  worker_actor& actor_;
  client_session& session_;
  uplink& uplink_;
  answer_writer answers_;
  own_calls own_;
  wire::actor_options options_;
  std::atomic<std::uint32_t> overlapping_ = 0;
  std::atomic<bool> has_news_for_monitors_ = false;
  std::atomic<bool> stopping_ = false;
};

} // namespace roost
