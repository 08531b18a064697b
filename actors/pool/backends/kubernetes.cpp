// A batch job is a pod, with a Secret of the same name that holds the cluster file.

#include "actors/pool/backends/batch_system.hpp"

#include "actors/pool/backends/json_output.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

namespace roost::pool {

namespace {

using nlohmann::json;

constexpr const char* nanny_container = "nanny";
constexpr const char* pool_label = "roost-pool";

command_line kubectl(const request& wanted, const words& rest) {
  command_line line{.arguments = {"kubectl"}};
  for (const auto* part : {&wanted.command_options, &rest})
    line.arguments.insert(line.arguments.end(), part->begin(), part->end());
  return line;
}

json metadata_of(const request& wanted, const std::string& name) {
  return {{"name", name},
          {"labels", {{"app.kubernetes.io/name", "roost-nanny"}, {pool_label, wanted.name}}}};
}

json pod_of(const request& wanted, const std::string& name, const std::string& script) {
  json amounts{{"cpu", std::to_string(wanted.cores)},
               {"memory", fmt::format("{}Mi", mebibytes_for(wanted.memory))}};
  if (wanted.gpus > 0U)
    amounts["nvidia.com/gpu"] = std::to_string(*wanted.gpus);
  // In a container's command, `$$` stands for `$`, and `$(NAME)` for a variable.
  std::string escaped;
  for (const char each : script)
    escaped.append(each == '$' ? 2 : 1, each);
  json container{
      {"name", nanny_container},
      {"command", {"bash", "-c", escaped}},
      {"resources", {{"requests", amounts}, {"limits", amounts}}},
      {"volumeMounts",
       json::array({{{"name", "roost-cluster"},
                     {"mountPath", std::filesystem::path{mounted_cluster_file}.parent_path()},
                     {"readOnly", true}}})}};
  if (!wanted.image.empty())
    container["image"] = wanted.image;
  json spec{
      {"restartPolicy", "Never"},
      {"containers", json::array({container})},
      {"volumes", json::array({{{"name", "roost-cluster"}, {"secret", {{"secretName", name}}}}})}};
  if (wanted.walltime.count() > 0)
    spec["activeDeadlineSeconds"] = wanted.walltime.count();
  if (wanted.pod_template.empty())
    spec["automountServiceAccountToken"] = false;
  return {{"apiVersion", "v1"},
          {"kind", "Pod"},
          {"metadata", metadata_of(wanted, name)},
          {"spec", spec}};
}

std::string as_text(const json& object) {
  return object.dump(-1, ' ', false, json::error_handler_t::replace);
}

/// `Reason (message)`, of an object that has those two fields.
std::string reason_in(const json& object) {
  const auto message = text_at(object, "/message");
  return text_at(object, "/reason") + (message.empty() ? "" : " (" + message + ')');
}

/// Whether a container waits for something that will not come by itself.
bool is_hopeless(const std::string& reason) {
  return std::ranges::any_of(words{"ErrImageNeverPull", "InvalidImageName",
                                   "CreateContainerConfigError", "not found", "manifest unknown",
                                   "access denied", "nauthorized"},
                             [&](const auto& x) { return holds(reason, x); });
}

/// The state and the reason, from the most particular news that the pod has.
std::pair<batch_job_state, std::string> pod_standing(const json& pod) {
  const auto phase = text_at(pod, "/status/phase");
  const auto find = [&](const char* list, const char* key, const char* value) {
    const auto& items = field_at(pod, list);
    const auto found =
        std::ranges::find_if(items, [&](auto& x) { return text_at(x, key) == value; });
    return found != items.end() ? *found : json{};
  };
  const auto nanny = find("/status/containerStatuses", "/name", nanny_container);
  const auto& ended = field_at(nanny, "/state/terminated");
  if (phase == "Failed" || phase == "Succeeded" || !ended.is_null()) {
    if (const auto taken = find("/status/conditions", "/type", "DisruptionTarget");
        !taken.is_null())
      return {batch_job_state::preempted, reason_in(taken)};
    if (const auto whole = reason_in(field_at(pod, "/status")); !whole.empty() || ended.is_null())
      return {batch_job_state::ended, whole.empty() ? phase : whole};
    return {batch_job_state::ended,
            reason_in(ended) + ", exit code " + text_at(ended, "/exitCode")};
  }
  if (!field_at(pod, "/metadata/deletionTimestamp").is_null())
    return {batch_job_state::ending, "Terminating"};
  if (const auto waits = reason_in(field_at(nanny, "/state/waiting")); !waits.empty())
    return {is_hopeless(waits) ? batch_job_state::stuck : batch_job_state::starting, waits};
  if (phase == "Running")
    return {batch_job_state::running, phase};
  const auto unplaced = reason_in(find("/status/conditions", "/type", "PodScheduled"));
  return {phase == "Pending" ? batch_job_state::queued : batch_job_state::unclear,
          unplaced.empty() ? phase : unplaced};
}

class kubernetes_system : public batch_system {
  std::optional<std::chrono::seconds> read_walltime(std::string_view) const override {
    return std::nullopt;
  }
  directive_meaning read_directive(const std::string&) const override {
    return {.objection = "a pod has no directives; put this into the `pod_template`"};
  }
  std::string marker() const override { return "#"; }
  words identify(const std::string&, const std::string&) const override { return {}; }
  words ask_for(const request&) const override { return {}; }
  std::string id_in_script() const override { return {}; }
  bool shares_files() const override { return false; }
  bool keeps_ended() const override { return true; }

  /// The Secret goes by standard input, so that the key is in no command line. kubectl itself
  /// reads the template and merges the pod into it.
  command_line submit(const request& wanted, const batch_job_label& label,
                      const std::string& script, const std::string& cluster_line) const override {
    const json secret{{"apiVersion", "v1"},
                      {"kind", "Secret"},
                      {"metadata", metadata_of(wanted, label.name)},
                      {"stringData", {{"cluster.json", cluster_line}}}};
    const auto pod = as_text(pod_of(wanted, label.name, script));
    auto line = kubectl(wanted, {});
    line.input = as_text(secret) + '\n';
    if (wanted.pod_template.empty()) {
      line.input += pod;
      line.arguments.insert(line.arguments.end(), {"create", "--output=name", "--filename=-"});
      return line;
    }
    constexpr const char* merge_and_create =
        R"(patch=$1; shift; pod=$("$@" patch --local --filename="$0" --patch="$patch" --output=json) && )"
        R"({ cat; printf '%s\n' "$pod"; } | "$@" create --output=name --filename=-)";
    line.arguments.insert(line.arguments.begin(),
                          {"sh", "-c", merge_and_create, wanted.pod_template, pod});
    return line;
  }

  receipt read_receipt(const command_result& result) const override {
    for (const auto& line : split(result.out, '\n'))
      if (line.starts_with("pod/roost-") && result.exit_code == 0)
        return {receipt::verdict::accepted, {line.substr(4)}};
    return failed_receipt(result,
                          {"exceeded quota", "was refused", "connection refused",
                           "Unable to connect", "TooManyRequests", "ServiceUnavailable"},
                          {"Timeout", "timed out"});
  }

  command_line query(const request& wanted, const std::vector<named_batch_job>&) const override {
    return kubectl(wanted, {"get", "pods", fmt::format("--selector={}={}", pool_label, wanted.name),
                            "--output=json"});
  }

  std::optional<std::vector<listed_batch_job>>
  read_listing(const command_result& result) const override {
    const auto listing = json::parse(result.out, nullptr, false);
    const auto& pods = field_at(listing, "/items");
    if (result.exit_code != 0 || !pods.is_array())
      return std::nullopt;
    std::vector<listed_batch_job> seen;
    for (const auto& pod : pods)
      if (const auto name = text_at(pod, "/metadata/name"); name.starts_with("roost-")) {
        auto [state, reason] = pod_standing(pod);
        seen.push_back({name, {name}, state, std::move(reason)});
      }
    return seen;
  }

  command_line read_log(const request& wanted, const std::string& name) const override {
    return kubectl(wanted, {"logs", name, "--container", nanny_container, "--tail=20"});
  }

  command_line cancel(const request& wanted,
                      const std::vector<named_batch_job>& batch_jobs) const override {
    words rest{"delete", "pod,secret", "--wait=false", "--ignore-not-found"};
    for (const auto& [name, id] : batch_jobs)
      rest.push_back(name.empty() ? id.number : name);
    return kubectl(wanted, rest);
  }
};

} // namespace

const batch_system& kubernetes() {
  static const kubernetes_system it;
  return it;
}

} // namespace roost::pool
