#include "actors/client/client_actor.hpp"

#include "actors/base/log.hpp"
#include "actors/channel/session/reasons.hpp"
#include "actors/journal/resumer.hpp"
#include "actors/os/files.hpp"
#include "actors/os/memory/host_limits.hpp"
#include "actors/os/threads.hpp"
#include "actors/store/program_bundle.hpp"

#include <cstdio>
#include <system_error>

namespace roost {

namespace {

// `put` waits past these, so that a fast producer fills neither memory nor the descriptor table.
constexpr std::size_t unconfirmed_count_max = 128;
constexpr std::uint64_t unconfirmed_bytes_max = 1 << 30;
/// What the client keeps beyond this, in order to send it again, goes to its temporary folder.
constexpr std::uint64_t kept_in_memory_bytes_max = 256 << 20;
constexpr std::uint64_t spare_bytes_max = 512 << 20;
constexpr auto silent_wait_max = std::chrono::seconds{10};

thread_local bool runs_callbacks = false;

void print(const wire::output& piece) {
  auto* stream = piece.is_stderr ? stderr : stdout;
  // A program's own prints fail as quietly when nobody reads them.
  static_cast<void>(std::fwrite(piece.bytes.data(), 1, piece.bytes.size(), stream));
  static_cast<void>(std::fflush(stream));
}

} // namespace

client_actor::client_actor(client_settings settings)
    : settings_{std::move(settings)}, spares_{std::make_shared<store::spare_files>(std::min(
                                          spare_bytes_max, os::host_memory_bytes() / 32))} {}

bool client_actor::is_own_thread() {
  return runs_callbacks;
}

void client_actor::run(client_session& session) {
  runs_callbacks = true;
  os::mark_broker_thread();
  session_ = &session;
  session.waits().served_by_this_thread();
  error why = cancelled{{}, "its client was closed"};
  journal::resumer resumer{*this, peer_kind::client};
  try {
    run_broker(resumer, {.self = {.kind = peer_kind::client, .id = settings_.self}});
  } catch (const error& failure) {
    why = failure;
  } catch (const std::exception& failure) {
    why = scheduler_lost{{}, std::string{"the client failed: "} + failure.what()};
  }
  end(why);
  store_.reset();
  session.close(ended_);
}

void client_actor::end(const error& why) {
  const std::lock_guard held{mutex_};
  if (!ended_)
    ended_ = why;
  work_.clear();
  changed_.notify_all();
}

void client_actor::stop() {
  // Behind the output that has arrived, so that none of it is lost.
  post([this] { hub_->offload(helper::printer, [] {}, [this](const error&) { hub_->quit(); }); });
}

error client_actor::await_welcome(deadline until) {
  const auto is_answered = [this] { return welcomed_ || ended_; };
  std::unique_lock held{mutex_};
  if (!until && !changed_.wait_for(held, std::chrono::seconds{3}, is_answered)) {
    held.unlock();
    post([this] {
      if (store_) // Otherwise it is still dialling.
        log::warn("client", "the scheduler is reached but does not serve yet; after a restart it "
                            "waits up to its liveness timeout for its former nannies and clients");
    });
    held.lock();
  }
  if (!wait_until_true(changed_, held, until, is_answered))
    return scheduler_lost{{}, "the cluster did not answer in time"};
  return welcomed_ ? error{} : ended_;
}

error client_actor::await_end(deadline until) {
  std::unique_lock held{mutex_};
  wait_until_true(changed_, held, until, [&] { return !!ended_; });
  return ended_;
}

void client_actor::wake() {
  os::signal_event(wake_.get());
}

void client_actor::post(std::function<void()> work) {
  {
    const std::lock_guard held{mutex_};
    if (ended_)
      return;
    work_.push_back(std::move(work));
  }
  wake();
}

submitter client_actor::on_behalf_of() const {
  return {};
}

void client_actor::report(const wire::waiting& waits) {
  post([this, waits] { hub_->send(scheduler_, waits); });
}

wire::environment client_actor::environment() {
  if (settings_.environment != wire::environment{})
    return settings_.environment;
  if (!settings_.program_is_there)
    std::call_once(packed_, [this] {
      auto program = pack_own_program();
      const auto source = source_of_program(program.name).value();
      offer(source.id, std::move(program.file), source.size);
      program_ = program.name;
    });
  return {.program = program_};
}

bool client_actor::offer_environment(const std::string& name) {
  if (const std::lock_guard held{mutex_}; !offered_environments_.insert(name).second)
    return true;
  const auto source = source_of_program(name).value();
  offer(source.id, kept_environment(name).value().file, source.size);
  return true;
}

void client_actor::offer(object_id id, os::descriptor file, std::uint64_t size) {
  post([this, id, size, owned = std::make_shared<os::descriptor>(std::move(file))] {
    store_->adopt(id, std::move(*owned), size);
  });
}

peer_id client_actor::store(object_id id, std::span<const std::span<const std::byte>> pieces) {
  const auto size = total_size(pieces);
  {
    std::unique_lock held{mutex_};
    const auto has_room = [&] {
      return ended_ || (unconfirmed_.size() < unconfirmed_count_max &&
                        unconfirmed_bytes_ < unconfirmed_bytes_max);
    };
    if (!changed_.wait_for(held, silent_wait_max, has_room)) {
      log::warn("client", "waiting for nannies to take {} earlier values before sending more",
                unconfirmed_.size());
      ++awaiting_threads_;
      changed_.wait(held, has_room);
      --awaiting_threads_;
    }
    if (ended_)
      throw error{ended_};
  }
  auto file = spares_->take(size);
  try {
    if (!file)
      file = os::make_memory_file(os::store_file_name, size);
  } catch (const std::system_error& failure) {
    throw error{storage_failed{{}, failure.what()}};
  }
  write_object(file.get(), 0, pieces);
  {
    const std::lock_guard held{mutex_};
    unconfirmed_[id] = size;
    unconfirmed_bytes_ += size;
  }
  offer(id, std::move(file), size);
  return settings_.self;
}

std::variant<loaded_object, load_failure> client_actor::load(const wire::source& source) {
  session_->waits().refuse_port_thread();
  std::unique_lock held{mutex_};
  const auto request = ++last_ticket_;
  held.unlock();
  post([this, request, source] {
    ++readers_[source.id];
    store_->pin(request, {source});
  });
  const auto unpin = [this, request, id = source.id](void*) {
    post([this, request, id] {
      store_->unpin(request);
      if (--readers_[id] > 0)
        return;
      readers_.erase(id);
      const std::lock_guard guard{mutex_};
      if (!unconfirmed_.contains(id) && !kept_.contains(id))
        store_->free(id);
    });
  };
  loaded_object object{.pin = std::shared_ptr<void>{nullptr, unpin}};
  held.lock();
  ++awaiting_threads_;
  changed_.wait(held, [&] { return pin_answers_.contains(request) || ended_; });
  --awaiting_threads_;
  auto answered = pin_answers_.extract(request);
  const auto why = ended_;
  held.unlock();
  if (why)
    return load_failure{why};
  if (auto* failure = std::get_if<load_failure>(&answered.mapped()))
    return std::move(*failure);
  object.view = map_object(std::get<wire::location>(answered.mapped()));
  return object;
}

void client_actor::start(hub& host) {
  hub_ = &host;
  scheduler_ = settings_.connect(host);

  host.watch(wake_.get(), [this] {
    os::clear_event(wake_.get());
    take_work();
  });
}

void client_actor::take_work() {
  // Taken first and sent last: a value must be in the store before the scheduler hears of it.
  auto messages = session_->take_messages();
  std::unique_lock held{mutex_};
  const auto work = std::exchange(work_, {});
  held.unlock();
  for (const auto& each : work)
    each();
  for (auto& each : messages) {
    if (auto* calls = std::get_if<wire::invoke>(&each)) {
      calls->from = settings_.self;
      routes_->send(std::move(*calls));
    } else {
      hub_->send(scheduler_, std::move(each));
    }
  }
}

void client_actor::opened(channel_id channel, const peer_info& peer) {
  if (channel == scheduler_) {
    store_.emplace(*hub_, static_cast<store_listener&>(*this),
                   store_options{.self = settings_.self,
                                 .site = settings_.site,
                                 .directory = os::temporary_directory(),
                                 .key = settings_.key ? settings_.key() : "",
                                 .spares = spares_});
    store_->relay_through(scheduler_);
    routes_.emplace(*hub_, scheduler_, settings_.key ? settings_.key() : "");
    if (settings_.connect_nanny)
      routes_->send_all_by(settings_.connect_nanny(*hub_));
  }
  routes_->opened(channel);
  store_->opened(channel, peer);
}

void client_actor::received(channel_id channel, wire::message&& message,
                            std::span<const std::byte> payload) {
  if (const auto* gone = std::get_if<wire::peer_gone>(&message)) {
    routes_->gone(gone->peer);
    session_->receive(message);
  }
  if (store_->received(channel, message, payload) || session_->receive(message) ||
      channel != scheduler_)
    return;
  if (auto* piece = std::get_if<wire::output>(&message)) {
    deliver(std::move(*piece));
  } else if (const auto* taken = std::get_if<wire::free>(&message)) {
    for (const auto id : taken->ids) {
      kept_.erase(id);
      store_->free(id);
      confirm(id);
    }
  } else if (const auto* copied = std::get_if<wire::stored>(&message)) {
    keep(copied->id);
  } else if (std::holds_alternative<wire::welcome>(message)) {
    const std::lock_guard held{mutex_};
    welcomed_ = true;
    changed_.notify_all();
  }
}

void client_actor::confirm(object_id id) {
  const std::lock_guard held{mutex_};
  if (const auto size = unconfirmed_.extract(id))
    unconfirmed_bytes_ -= size.mapped();
  changed_.notify_all();
}

void client_actor::keep(object_id id) {
  kept_.insert(id);
  confirm(id);
  std::unique_lock held{mutex_};
  const auto allowed = unconfirmed_bytes_ + kept_in_memory_bytes_max;
  held.unlock();
  if (const auto resident = store_->usage().resident_bytes; resident > allowed)
    store_->spill(resident - allowed);
}

void client_actor::deliver(wire::output piece) {
  const auto future = session_->output_begun(piece.id);
  hub_->offload(
      helper::printer,
      [this, future, piece = std::move(piece)] {
        runs_callbacks = true;
        const auto* its = future ? future->handlers() : nullptr;
        // What the program's own handler throws is its task's error, and no fault of the printer.
        if (const auto thrown = channel::thrown_by([&] {
              if (its != nullptr && its->on_output)
                its->on_output(piece);
              else if (settings_.print)
                settings_.print(piece);
              else
                print(piece);
            }))
          throw error{thrown};
      },
      [this, future](const error& failure) {
        if (future)
          session_->output_ended(*future, failure);
        hub_->send(scheduler_, wire::output_taken{1});
      });
}

void client_actor::closed(channel_id channel, const error& reason) {
  if (store_)
    store_->closed(channel);
  if (const auto nanny = routes_ ? routes_->closed(channel) : std::nullopt) {
    wire::message lost = wire::peer_gone{*nanny, true};
    session_->receive(lost);
  }
  if (channel != scheduler_)
    return;
  const auto* lost = reason.get_if<host_lost>();
  end(lost != nullptr ? scheduler_lost{{}, lost->reason} : reason);
  hub_->offload(helper::printer, [] {}, [this](const error&) { hub_->quit(); });
}

std::optional<time_point> client_actor::settle() {
  const auto next = store_ ? store_->settle() : std::nullopt;
  session_->notify();
  return next;
}

void client_actor::answer(ticket request, pin_answer with) {
  const std::lock_guard held{mutex_};
  pin_answers_.emplace(request, std::move(with));
  changed_.notify_all();
}

void client_actor::pinned(ticket request, std::vector<wire::location> places) {
  answer(request, std::move(places.front()));
}

void client_actor::pin_failed(ticket request, const pin_failure& why) {
  answer(request, load_failure{why.cause, why.failed});
}

} // namespace roost
