#include "tests/simulation/simulated_federation.hpp"

#include "actors/federation/link/link_role.hpp"
#include "actors/federation/records/keys.hpp"
#include "actors/federation/storage/outflow.hpp"
#include "actors/os/process.hpp"

#include <sys/stat.h>
#include <unistd.h>

namespace roost::simulation {

using namespace std::chrono_literals;

namespace {

/// In memory where that can be had, since the roles flush their files.
fl::path new_federation_folder() {
  const auto parent =
      ::access("/dev/shm", W_OK) == 0 ? "/dev/shm" : std::filesystem::temp_directory_path();
  return parent / fmt::format("roost-simulation-{:x}", os::random_number());
}

std::string text_of_file(const fl::path& file) {
  return fl::contents_of(file).value_or("");
}

} // namespace

federated_process& federated_host::next_life(peer_kind kind, const std::string& name,
                                             simulated_process::directory listeners) {
  if (!lives_.empty())
    process().end();
  auto& life = lives_.emplace_back(time_, peer_info{kind, time_.fingerprint() | 1, name},
                                   std::move(listeners));
  life.spoils_write = [this] {
    spoilt_writes_ += spoils_next_write ? 1 : 0;
    return std::exchange(spoils_next_write, false);
  };
  return life;
}

void federated_host::lose_tail(const fl::path& file) {
  std::filesystem::resize_file(file, time_.below(std::filesystem::file_size(file) + 1));
}

void federated_host::audit_copy(const fl::path& file, const std::string& original) const {
  const auto copy = text_of_file(file);
  std::size_t wrong_bytes = 0;
  for (std::size_t i = 0; i < copy.size(); ++i)
    wrong_bytes += copy[i] == original.at(i) ? 0 : 1;
  require(wrong_bytes <= spoilt_writes_, "a chunk was written out of place");
}

simulated_link::simulated_link(simulated_federation& world)
    : federated_host{world.time, world.root / "link"}, world_{world} {}

void simulated_link::start() {
  if (has_finished())
    return;
  auto& life = next_life(peer_kind::link, {}, {});
  for (const auto& file : inbox_files())
    if (const auto name = file.filename().string();
        !exists(file.parent_path() / (name.substr(0, name.find('@')) + "@receipt")))
      lose_tail(file);
  life.key_of = [this](const auto& node) { return world_.key_names.at(node); };
  life.worked = [this] { audit_inbox(); };
  life.ended = [this, &life] {
    // All nodes may fail in one round. A link that is started again has them try again.
    if (life.failure.is<quorum_not_met>())
      time_.after(1ms, [this] { start(); });
    else
      require(!life.failure, "the link has failed: " + life.failure.message());
  };
  state_.emplace(fl::link_options{
      .directory = folder_,
      .model = world_.initial_model,
      .rounds = rounds,
      .min_nodes = static_cast<std::uint32_t>(world_.nodes.size()) - world_.late_nodes,
      .quorum = world_.is_secure ? 3U : 1U,
      .evaluate =
          [this](std::uint32_t round, const fl::tensors&) {
            const auto file = fl::link_folder{folder_}.checkpoint(round);
            world_.originals[fl::identify(file).hash] = text_of_file(file);
            return fl::metric_map{};
          },
      .secure_aggregation = world_.is_secure});
  life.run(fl::make_link_role(*state_, -1, [](const auto&) {}, tiny_transfers, life.failure));
}

std::vector<fl::path> simulated_link::inbox_files() const {
  std::vector<fl::path> files;
  for (const auto& phase : fl::names_in(folder_ / "inbox"))
    for (const auto& name : fl::names_in(folder_ / "inbox" / phase))
      files.push_back(folder_ / "inbox" / phase / name);
  return files;
}

void simulated_link::audit_inbox() {
  // A secure round that is begun anew stores its answers anew.
  if (const auto open = fl::read_record<wire::fl_open_round>(folder_ / "open-round");
      open && open->settings.empty())
    gave_up_round_ = open->round;
  for (const auto& file : inbox_files()) {
    if (std::stoul(file.parent_path().filename()) == gave_up_round_) {
      receipts_.erase(file);
      continue;
    }
    const auto name = file.filename().string();
    if (const auto kind = name.substr(name.find('@') + 1); fl::is_hash(kind)) {
      audit_copy(file, world_.originals.at(kind));
    } else {
      struct stat facts{};
      ::stat(file.c_str(), &facts);
      require(receipts_.try_emplace(file, facts.st_ino).first->second == facts.st_ino,
              "an update was stored twice");
    }
  }
  std::erase_if(receipts_, [](const auto& each) { return !exists(each.first.parent_path()); });
  for (const auto& [file, inode] : receipts_)
    require(exists(file), "a stored update was deleted");
}

simulated_node::simulated_node(simulated_federation& world, std::string name, std::size_t element)
    : federated_host{world.time, world.root / name}, world_{world}, name_{std::move(name)},
      element_{element},
      settings_{.invitation = world.root / (name_ + ".invitation"),
                .directory = folder_,
                .run = [this](const auto& input, const auto&) { return run_task(input); }} {
  fl::invite(world.link.folder(), name_, settings_.invitation, "link.invalid:1");
  world.key_names[name_] = fl::read_invitation(settings_.invitation).key_name;
}

void simulated_node::start() {
  if (has_finished())
    return;
  auto& life =
      next_life(peer_kind::node, name_, [this](peer_id) { return &world_.link.process(); });
  for (const auto& file : model_files())
    lose_tail(file);
  life.heard = [this](const wire::message& message) {
    const auto inner = fl::unwrapped(message);
    if (const auto* order = std::get_if<wire::fl_order>(&inner))
      round_ = order->work.task.round;
  };
  life.fails_write = [this] {
    may_have_gap_ = may_have_gap_ || fails_next_write;
    return std::exchange(fails_next_write, false);
  };
  life.write_failed = [this] { excuses.insert(round_); };
  life.worked = [this] {
    if (!may_have_gap_)
      for (const auto& file : model_files())
        audit_copy(file, world_.originals.at(file.filename().string().substr(6)));
  };
  life.ended = [&life] { require(!life.failure, "a node has failed: " + life.failure.message()); };
  life.run(fl::make_node_role(settings_, name_, -1, tiny_transfers, life.failure));
}

std::vector<fl::path> simulated_node::model_files() const {
  std::vector<fl::path> files;
  for (const auto& name : fl::names_in(folder_ / "node-files"))
    if (name.starts_with("model-"))
      files.push_back(folder_ / "node-files" / name);
  return files;
}

bool simulated_node::holds_update() const {
  return std::ranges::any_of(fl::names_in(folder_ / "node-files"),
                             [](const auto& name) { return name.ends_with(".update"); });
}

std::string simulated_node::run_task(const std::string& encoded) {
  wire::fl_task_input input;
  require(wire::decode(encoded, input), "a task cannot be decoded");
  const auto& task = input.work.task;
  const fl::path files = input.directory;
  require(text_of_file(files / input.model_file) == world_.originals.at(task.model_hash),
          "a task has begun without its model");
  if (std::exchange(fails_next_task, false)) {
    excuses.insert(task.round);
    throw error{task_failed{{}, "Oops"}};
  }
  const auto train = [&](fl::tensors model, fl::context& facts) {
    const std::pair now{facts.round, task.attempt};
    require(std::exchange(trained_, now) < now, "a round was trained twice");
    model["w"].edit<float>()[element_] += step;
    return fl::update{std::move(model), 1};
  };
  auto answer = fl::perform({.train = train}, encoded);
  if (wire::fl_held after; wire::decode(answer, after) && !task.evaluate)
    world_.originals[after.outcome.update_hash] = text_of_file(files / after.update_file);
  return answer;
}

simulated_federation::simulated_federation(std::uint64_t seed, std::uint64_t model_elements)
    : time{seed}, root{new_federation_folder()},
      initial_model{{"w", fl::array{dtype::float32, {model_elements}}}} {
  // No two chunks are alike, so one that is out of place shows.
  const auto values = initial_model["w"].edit<float>();
  for (std::size_t i = 0; i < values.size(); ++i)
    values[i] = static_cast<float>(i);
  fl::make_folder(root);
}

simulated_federation::~simulated_federation() {
  std::error_code ignored;
  std::filesystem::remove_all(root, ignored);
}

simulated_node& simulated_federation::add_node(const std::string& name) {
  return nodes.try_emplace(name, *this, name, nodes.size()).first->second;
}

void simulated_federation::run_until(const std::function<bool()>& holds,
                                     const std::string& otherwise) {
  for (const auto limit = time.now() + 1min; !holds();)
    if (!time.step() || time.now() > limit)
      throw std::logic_error{otherwise};
}

bool simulated_federation::has_finished() const {
  return link.has_finished() &&
         std::ranges::all_of(nodes, [](const auto& each) { return each.second.has_finished(); });
}

} // namespace roost::simulation
