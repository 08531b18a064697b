#include "actors/federation/node/node_role.hpp"

#include "actors/base/log.hpp"
#include "actors/base/overloaded.hpp"
#include "actors/channel/session/reasons.hpp"
#include "actors/federation/access/node_route.hpp"
#include "actors/federation/conversions.hpp"
#include "actors/federation/node/consent.hpp"
#include "actors/federation/node/disclosure.hpp"
#include "actors/federation/node/node_core.hpp"
#include "actors/federation/node/node_folder.hpp"
#include "actors/federation/storage/audit_log.hpp"
#include "actors/federation/storage/inflow.hpp"
#include "actors/federation/storage/outflow.hpp"
#include "actors/federation/tasks.hpp"
#include "actors/os/process.hpp"

namespace roost::fl {

namespace {

using namespace std::chrono_literals;

constexpr auto redial_pause = 50ms;
constexpr auto refusal_patience = 5s;
/// How often the link may say that another node has this name before the node gives up. Once may be
/// only a late message from this node's own previous incarnation.
constexpr int displacements_max = 3;

/// Joins the channel to the node's core. Once the broker runs, only helpers touch the disk: the app
/// runner has the tasks and their files, and the disk writer has the model and the error log.
class node_role final : public role {
public:
  node_role(const node_settings& options, std::string name, int stop, const transfer_limits& limits,
            error& failure)
      : options_{options}, route_{options.invitation, options.key, options.proxy},
        name_{std::move(name)}, stop_{stop}, limits_{limits}, failure_{failure},
        folder_{options.directory}, audit_{folder_.root()}, held_{folder_.read_held()},
        update_{folder_.open_update(held_)},
        disclosure_{name_, folder_.root(), options.share_errors,
                    [this](auto work) { download_->run(std::move(work), end_on_failure()); }},
        // If the update's file is gone, the link has no more use for the outcome.
        core_{update_ || held_.update_file.empty() ? held_.outcome : wire::fl_outcome{},
              folder_.model_so_far()} {
    const auto& wanted = options.require;
    check(wanted);
    folder_.keep_only(held_);
    settings chosen{{"node", name_},
                    {"addresses", route_.find().addresses},
                    {"proxy", route_.find().proxy},
                    {"share_errors", options.share_errors},
                    {"require_privacy", wanted.privacy},
                    {"require_secure_aggregation", wanted.secure_aggregation}};
    if (wanted.max_epsilon)
      chosen.insert({{"max_epsilon", *wanted.max_epsilon}, {"delta", wanted.delta}});
    audit_.write("started", chosen);
  }

  void start(hub& host) override {
    host_ = &host;
    // All goes to the helper at once, so that it is done even if the node then quits.
    disk_ = std::make_unique<write_queue>(host, SIZE_MAX);
    download_ = std::make_unique<inflow>(*disk_, limits_, 1);
    host.watch(stop_, [this] { end(cancelled{{.function = "the node"}, "it was told to stop"}); });
    dial();
  }

  void opened(channel_id /*channel*/, const peer_info& peer) override {
    log::info("node", "node.connected name={}", name_);
    has_opened_ = true;
    core_.connected(peer.id);
  }

  void received(channel_id /*channel*/, wire::message&& message,
                std::span<const std::byte> payload) override {
    if (const auto overrun = download_->overrun()) {
      host_->close(channel_, overrun);
      return closed(channel_, overrun);
    }
    std::visit(overloaded{[&](const wire::fl_order& order) { obey(order); },
                          [&](const wire::fl_need& need) { core_.on(need); },
                          [&](const wire::fl_credit& credit) { upload_.on(credit); },
                          [&](const wire::fl_chunk& chunk) { take(chunk, payload); },
                          [](const auto&) {}},
               unwrapped(message));
    act();
  }

  void closed(channel_id /*channel*/, const error& reason) override {
    if (refusal_)
      return end(refusal_);
    if (reason.is<access_denied>() || reason.is<version_mismatch>() ||
        (reason.is<invalid_request>() && ++displacements_ == displacements_max))
      return end(reason);
    if (!has_opened_ && options_.patience > 0s && host_->now() - dialled_ >= options_.patience)
      return end(scheduler_lost{{.function = "node " + name_}, channel::gist(reason)});
    log::info("node", "node.disconnected name={}: {}", name_, channel::gist(reason));
    core_.disconnected();
    upload_ = outflow{limits_};
    download_->expect({});
    channel_ = 0;
    redial_ = host_->now() + redial_pause;
  }

  std::optional<time_point> settle() override {
    if (refusal_) {
      if (host_->now() >= leave_by_)
        end(refusal_);
      return leave_by_;
    }
    if (redial_ && *redial_ <= host_->now())
      dial();
    download_->grant(*host_, channel_);
    // The commit is sent as bulk, so that it cannot overtake the chunks.
    if (upload_.pump(*host_, channel_))
      host_->send_bulk(channel_, wrapped(wire::fl_commit{upload_.hash()}), {});
    return redial_;
  }

private:
  [[nodiscard]] write_queue::callback end_on_failure() {
    return [this](const error& thrown) {
      if (thrown)
        end(thrown);
    };
  }

  void dial() {
    redial_.reset();
    has_opened_ = false;
    dialled_ = host_->now();
    dial_options options{.find = [this] { return route_.find(); }};
    if (options_.patience > 0s && options_.patience < std::chrono::years{100})
      options.patience = std::chrono::ceil<std::chrono::nanoseconds>(options_.patience);
    channel_ = host_->dial(std::move(options));
  }

  /// Work that the owner does not allow ends the node, once the link has heard why.
  void obey(const wire::fl_order& order) {
    if (refusal_)
      return end(refusal_);
    const auto objection =
        order.duty == wire::fl_duty::work && order.work.task != held_.outcome.task
            ? objection_to(order.work, options_.require, held_.precision + precision_of(order.work))
            : "";
    if (objection.empty())
      return core_.on(order);
    refusal_ = access_denied{{}, fmt::format("node {} refuses this run: {}", name_, objection)};
    leave_by_ = host_->now() + refusal_patience;
    send_failure({order.work.task, refusal_});
  }

  void send_failure(const wire::fl_outcome& outcome) {
    download_->run([this, outcome] { audit_.write("sent", name_, outcome); }, end_on_failure());
    host_->send(channel_, wrapped(wire::fl_offer{outcome}));
  }

  void take(const wire::fl_chunk& chunk, std::span<const std::byte> payload) {
    if (!core_.admit(chunk, payload.size()))
      return;
    // The model is not synced to the disk, since it can be fetched again.
    download_->write(folder_.model(chunk.hash), chunk, payload,
                     [this, discarded = models_discarded_](const error& thrown) {
                       if (!thrown || discarded != models_discarded_)
                         return;
                       core_.download_failed(thrown);
                       act();
                     });
  }

  /// Carries out the core's effects. An exception that left the broker would have it wait for the
  /// task, so `end` stops the task first.
  void act() try {
    for (const auto& effect : core_.take_effects())
      std::visit([this](const auto& each) { carry_out(each); }, effect);
  } catch (const error& thrown) {
    end(thrown);
  }

  /// An offer is the only message of a node's that can hold an error.
  void carry_out(const node_core::tell& what) {
    if (const auto* offer = std::get_if<wire::fl_offer>(&what.message);
        offer && offer->outcome.failure) {
      const auto& full = offer->outcome;
      return send_failure({full.task, disclosure_.for_link(full.task, full.failure)});
    }
    host_->send(channel_, wrapped(what.message));
    if (const auto* need = std::get_if<wire::fl_need>(&what.message))
      download_->expect(*need);
  }

  void carry_out(node_core::discard_model /*what*/) {
    ++models_discarded_;
    download_->run([this] { folder_.discard_model(); }, end_on_failure());
  }

  void carry_out(node_core::cancel_task /*what*/) { cancel_.request_stop(); }

  void carry_out(node_core::drop_update /*what*/) {
    upload_.stop();
    // The helper also closes the file, since that is what frees its blocks.
    download_->run([this, name = held_.update_file,
                    mapped = std::exchange(update_, nullptr)] { folder_.drop_update(name); },
                   end_on_failure());
  }

  void carry_out(node_core::leave /*what*/) {
    log::info("node", "node.finished name={}", name_);
    host_->close(channel_, cancelled{{}, "the run is complete"});
    end({});
  }

  void carry_out(const node_core::upload& what) { upload_.start(update_, what.hash, what.offset); }

  void carry_out(const node_core::check_model& what) {
    const auto found = std::make_shared<file_identity>();
    disk_->push([found, file = folder_.model(what.expected.hash)] { *found = identify(file); },
                [this, found, expected = what.expected](const error& /*thrown*/) {
                  core_.model_checked(*found == expected);
                  act();
                });
  }

  void carry_out(const node_core::run_task& what) {
    const auto& task = what.work.task;
    const bool same_run = held_.outcome.task.run == task.run;
    const wire::fl_task_input input{.work = what.work,
                                    .node = name_,
                                    .parameters = to_wire(options_.parameters),
                                    .examples = options_.examples,
                                    .directory = folder_.files(),
                                    .model_file = folder_.model(task.model_hash).filename(),
                                    .before = same_run ? held_ : wire::fl_held{},
                                    // Random, since the worker of a node that was killed may still
                                    // be writing.
                                    .stem =
                                        fmt::format("{}-{:x}", task.round, os::random_number())};
    if (task.step == wire::fl_step::work)
      log::info("node", "node.{} name={} round={}", task.evaluate ? "evaluating" : "training",
                name_, task.round);
    cancel_ = {};
    const auto after = std::make_shared<wire::fl_held>();
    const auto update = std::make_shared<std::shared_ptr<const mapped_file>>();
    host_->offload(
        helper::app_runner,
        [this, input, after, update, cancel = cancel_.get_token()] {
          audit_.write("asked", std::vector{name_}, input.work);
          if (input.work.task.step != wire::fl_step::work)
            *after = perform_secure_step(input);
          else if (!wire::decode(options_.run(wire::encoded(input), cancel), *after))
            refuse("the worker's answer cannot be decoded");
          if (after->outcome.failure)
            throw error{after->outcome.failure};
          *update = folder_.open_update(*after);
          if (!*update && !after->outcome.update_hash.empty())
            throw error{storage_failed{{}, "the file of the update is missing"}};
          // The disk has the count, since a task that was cancelled may have added to it.
          after->precision = folder_.read_held().precision + precision_of(input.work);
          if (const auto objection = objection_to(input.work, options_.require, after->precision);
              !objection.empty())
            throw error{access_denied{{}, objection}};
          audit_.write("sent", name_, after->outcome);
          audit_.sync();
          folder_.commit(*after);
        },
        [this, task, after, update](const error& thrown) {
          // Log it now, since the round may close before there is a connection to offer it on.
          if (thrown && !cancel_.stop_requested())
            disclosure_.record(task, thrown);
          if (!thrown) {
            held_ = *after;
            update_ = std::move(*update);
          }
          // A commit that failed may yet be in place, so its files stay until the next one.
          if (!thrown || after->outcome.failure || after->outcome.task != task)
            host_->offload(
                helper::app_runner, [this, held = held_] { folder_.keep_only(held); },
                end_on_failure());
          core_.task_ended(thrown ? wire::fl_outcome{task, thrown} : after->outcome);
          act();
        });
  }

  void end(const error& why) {
    failure_ = why;
    cancel_.request_stop();
    host_->quit();
  }

  const node_settings& options_;
  node_route route_;
  std::string name_;
  int stop_;
  transfer_limits limits_;
  error& failure_;
  node_folder folder_;
  audit_log audit_;
  wire::fl_held held_;                        ///< The record that was committed last.
  std::shared_ptr<const mapped_file> update_; ///< Its update, until that is dropped.
  disclosure disclosure_;
  node_core core_;
  hub* host_ = nullptr;
  channel_id channel_ = 0;
  std::unique_ptr<write_queue> disk_;
  std::unique_ptr<inflow> download_;
  std::uint64_t models_discarded_ = 0; ///< A write to an earlier one may fail without harm.
  outflow upload_{limits_};
  std::stop_source cancel_;
  time_point dialled_;
  std::optional<time_point> redial_;
  bool has_opened_ = false;
  int displacements_ = 0;
  error refusal_;
  time_point leave_by_;
};

} // namespace

std::unique_ptr<role> make_node_role(const node_settings& options, std::string name, int stop,
                                     const transfer_limits& limits, error& failure) {
  return std::make_unique<node_role>(options, std::move(name), stop, limits, failure);
}

void serve_node(const node_settings& options, int stop, const std::function<void()>& started) {
  const auto name = read_invitation(options.invitation).node;
  error failure;
  node_role logic{options, name, stop, {}, failure};
  started();
  run_broker(logic,
             {.self = {.kind = peer_kind::node, .id = os::random_number() | 1, .name = name}});
  if (failure)
    throw error{failure};
}

} // namespace roost::fl
