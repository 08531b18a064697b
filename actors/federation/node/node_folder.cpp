#include "actors/federation/node/node_folder.hpp"

namespace roost::fl {

namespace {

constexpr std::string_view model_prefix = "model-";

} // namespace

node_folder::node_folder(const std::string& directory)
    : lock_{lock_folder(directory, "node")}, root_{std::filesystem::absolute(directory)},
      files_{root_ / "node-files"} {
  make_folder(files_);
}

path node_folder::model(const std::string& hash) const {
  return files_ / (std::string{model_prefix} + hash);
}

wire::fl_held node_folder::read_held() const {
  return read_record<wire::fl_held>(root_ / "held").value_or(wire::fl_held{});
}

void node_folder::commit(const wire::fl_held& next) const {
  write_record(root_ / "held", next);
}

void node_folder::keep_only(const wire::fl_held& held) const {
  remove_if(files_, [&](const auto& name) {
    return !name.starts_with(model_prefix) && name != held.update_file && name != held.state_file &&
           name != held.residual_file && name != held.control_file;
  });
}

std::shared_ptr<const mapped_file> node_folder::open_update(const wire::fl_held& held) const {
  const auto file = files_ / held.update_file;
  if (held.update_file.empty() || !on_disk([&] { return std::filesystem::exists(file); }))
    return nullptr;
  return map_resident(file);
}

void node_folder::drop_update(const std::string& update_file) const {
  remove_if(files_, [&](const auto& name) { return name == update_file; });
}

file_identity node_folder::model_so_far() const {
  for (const auto& name : names_in(files_))
    if (name.starts_with(model_prefix))
      return {name.substr(model_prefix.size()), std::filesystem::file_size(files_ / name)};
  return {};
}

void node_folder::discard_model() const {
  remove_if(files_, [](const auto& name) { return name.starts_with(model_prefix); });
}

} // namespace roost::fl
