#include "actors/federation/records/link_folder.hpp"

#include "actors/federation/checks.hpp"
#include "actors/federation/records/documents.hpp"
#include "actors/federation/storage/deltas.hpp"
#include "actors/federation/storage/safetensors.hpp"
#include "actors/federation/tasks.hpp"
#include "actors/os/files.hpp"

#include <algorithm>
#include <charconv>

namespace roost::fl {

namespace {

namespace fs = std::filesystem;

constexpr const char* receipt = "receipt";
constexpr const char* expanded = "expanded";
constexpr std::string_view checkpoint_prefix = "round-";

std::string numbered(std::uint32_t round) {
  return fmt::format("{:06}", round);
}

template <class Parser>
auto parse_stored(const Parser& parse, const std::string& text, const path& file) {
  try {
    return parse(text, file);
  } catch (const error& fault) {
    if (!fault.is<invalid_request>())
      throw;
    throw error{storage_failed{{}, file.string() + " is damaged: " + fault.message()}};
  }
}

} // namespace

void link_folder::prepare() const {
  for (const auto* name : {"history", "checkpoints", "inbox"}) {
    make_folder(root_ / name);
    remove_if(root_ / name, [](const auto& each) { return each.starts_with(".draft-"); });
  }
}

std::optional<wire::fl_run> link_folder::read_run() const {
  return read_record<wire::fl_run>(root_ / "run");
}

void link_folder::write_run(const wire::fl_run& run) const {
  write_record(root_ / "run", run);
}

std::vector<round_result> link_folder::read_history() const {
  const auto rounds = std::ranges::count_if(names_in(root_ / "history"), [](const auto& name) {
    return name.ends_with(".json") && name.find_first_not_of("0123456789") == name.size() - 5;
  });
  std::vector<round_result> history;
  for (std::uint32_t round = 0; round < rounds; ++round) {
    const auto file = root_ / "history" / (numbered(round) + ".json");
    const auto text = contents_of(file);
    if (!text)
      throw error{storage_failed{{}, file.string() + " is missing"}};
    history.push_back(parse_stored(parse_round, *text, file));
  }
  return history;
}

void link_folder::write_round(const round_result& result) const {
  write_durably(root_ / "history" / (numbered(result.round) + ".json"), to_json(result) + '\n');
}

void link_folder::write_status(const run_status& status) const {
  on_disk([&] {
    const auto draft = root_ / ".status";
    os::write_all(os::open_file(draft, O_WRONLY | O_CREAT | O_TRUNC).get(), to_json(status));
    fs::rename(draft, root_ / "status.json");
  });
}

path link_folder::checkpoint(std::uint32_t round) const {
  return root_ / "checkpoints" /
         fmt::format("{}{}.safetensors", checkpoint_prefix, numbered(round));
}

path link_folder::strategy_state(std::uint32_t round) const {
  return checkpoint(round).replace_extension(".strategy.safetensors");
}

void link_folder::tidy(std::uint32_t newest, std::uint32_t checkpoints_kept,
                       const std::set<std::uint32_t>& in_use) const {
  on_disk([&] {
    const auto draft = root_ / ".model";
    fs::remove(draft);
    std::error_code no_links_here;
    fs::create_symlink(checkpoint(newest).lexically_relative(root_), draft, no_links_here);
    if (!no_links_here)
      fs::rename(draft, root_ / "model.safetensors");
  });
  remove_if(root_ / "checkpoints", [&](const std::string& name) {
    if (!name.starts_with(checkpoint_prefix))
      return false;
    auto round = newest;
    std::from_chars(name.data() + checkpoint_prefix.size(), name.data() + name.size(), round);
    const auto kept = name == strategy_state(round).filename() ? 1 : checkpoints_kept;
    const bool ours =
        name == checkpoint(round).filename() || name == strategy_state(round).filename();
    return ours && !(in_use.contains(round) && name == checkpoint(round).filename()) && kept > 0 &&
           round < newest && newest - round >= kept;
  });
}

path link_folder::inbox(const wire::fl_task& task) const {
  return root_ / "inbox" / (numbered(task.round) + '-' + name_of(task));
}

path link_folder::upload(const wire::fl_task& task, const std::string& node,
                         const std::string& hash) const {
  return inbox(task) / (node + '@' + hash);
}

void link_folder::open_inboxes(phase_plan& plan, const phase_plan& still_written) const {
  const auto inboxes_of = [&](const phase_plan& which) {
    std::set<path> all{inbox(which.work.task)};
    for (const auto& [node, work] : which.own_work)
      all.insert(inbox(work.task));
    return all;
  };
  const auto open = inboxes_of(plan);
  const auto spared = inboxes_of(still_written);
  remove_if(root_ / "inbox", [&](const auto& name) {
    return !open.contains(root_ / "inbox" / name) && !spared.contains(root_ / "inbox" / name);
  });
  std::optional<issued_keys> issued;
  for (const auto& folder : open) {
    make_folder(folder);
    for (const auto& name : names_in(folder)) {
      const auto node = name.substr(0, name.find('@'));
      const auto kind = name.substr(name.find('@') + 1);
      const auto& task = plan.work_of(node).task;
      if (std::error_code is_gone; is_hash(kind) && inbox(task) == folder) {
        if (const auto bytes = fs::file_size(folder / name, is_gone); !is_gone)
          plan.partial[node] = {kind, bytes};
      } else if (const auto found =
                     kind == receipt ? read_record<wire::fl_receipt>(folder / name) : std::nullopt;
                 found && found->outcome.task == task) {
        if (!issued)
          issued = read_keys(root_);
        // What came under a key that has been revoked does not count for the node's next key.
        if (found->key_name.empty() || issued->keys.contains(found->key_name))
          plan.stored[node] = found->outcome;
      }
    }
  }
}

void link_folder::clear_inboxes() const {
  remove_if(root_ / "inbox", [](const auto&) { return true; });
}

void link_folder::discard(const wire::fl_task& task, const std::string& node) const {
  remove_if(inbox(task), [&](const auto& name) { return name.starts_with(node + '@'); });
}

bool link_folder::commit(const std::string& node, const wire::fl_receipt& answer,
                         const tensors* model) const {
  const auto& outcome = answer.outcome;
  if (has_update(outcome.task)) {
    const auto file = upload(outcome.task, node, outcome.update_hash);
    if (identify(file) != file_identity{outcome.update_hash, outcome.update_bytes})
      return false;
    tensor_file update;
    try {
      update = read_tensors(file);
      if (model != nullptr && update.notes.contains(deltas_note))
        update.contents = expand(*model, update.contents);
      if (const auto fault = model != nullptr ? tensor_fault(*model, update.contents) : "";
          !fault.empty())
        refuse("{}", fault);
    } catch (const error& fault) {
      throw fault.is<storage_failed>() ? fault : rejection(node, fault.message());
    }
    if (update.notes.contains(deltas_note))
      write_tensors(upload(outcome.task, node, expanded), update.contents);
    else
      flush(file);
  }
  write_record(upload(outcome.task, node, receipt), answer);
  return true;
}

wire::fl_outcome link_folder::stored_outcome(const wire::fl_task& task,
                                             const std::string& node) const {
  const auto file = upload(task, node, receipt);
  const auto stored = read_record<wire::fl_receipt>(file);
  if (!stored)
    throw error{storage_failed{{}, file.string() + " is missing"}};
  return stored->outcome;
}

tensors link_folder::stored_update(const wire::fl_task& task, const std::string& node) const {
  const auto whole = upload(task, node, expanded);
  if (on_disk([&] { return fs::exists(whole); }))
    return load(whole);
  return load(upload(task, node, stored_outcome(task, node).update_hash));
}

run_status status(const std::string& directory) {
  const link_folder folder{directory};
  const bool running = is_locked(directory);
  if (!folder.read_run())
    refuse("no link has run in '{}'", directory);
  run_status found{.state = "gathering"};
  const auto file = folder.root() / "status.json";
  // It is not flushed, so a power cut may leave it empty.
  if (const auto text = contents_of(file); text && !text->empty())
    found = parse_stored(parse_status, *text, file);
  if (!running) {
    if (found.state != "finished" && found.state != "failed")
      found.state = "stopped";
    if (found.state != "finished")
      found.reason.clear();
    for (auto& each : found.nodes)
      each.connected = false;
  }
  found.history = folder.read_history();
  return found;
}

} // namespace roost::fl
