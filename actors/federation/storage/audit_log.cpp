#include "actors/federation/storage/audit_log.hpp"

#include "actors/federation/conversions.hpp"
#include "actors/federation/setting_json.hpp"
#include "actors/federation/tasks.hpp"
#include "actors/os/files.hpp"

#include <fmt/chrono.h>

namespace roost::fl {

namespace {

using nlohmann::json;

void append(const path& file, const char* event, const json& fields) {
  // The time and the event come first, for a reader.
  const auto line = fmt::format(R"({{"time":"{:%FT%TZ}","event":"{}"{}{})"
                                "\n",
                                fmt::gmtime(std::time(nullptr)), event, fields.empty() ? "" : ",",
                                printed(fields).substr(1));
  on_disk([&] { os::write_all(os::open_file(file, O_WRONLY | O_CREAT | O_APPEND).get(), line); });
}

json fields_of(const wire::fl_task& task) {
  return {{"run", fmt::format("{:016x}", task.run)},
          {task.is_message ? "message" : "round", task.round},
          {"attempt", task.attempt},
          {"task", name_of(task)}};
}

} // namespace

void audit_log::write(const char* event, const settings& fields) const {
  append(file_, event, json_of(fields));
}

void audit_log::write(const char* event, const std::vector<std::string>& nodes,
                      const wire::fl_work& work) const {
  auto fields = fields_of(work.task);
  fields["nodes"] = nodes;
  fields["model"] = {{"xxh128", work.task.model_hash}, {"bytes", work.model_bytes}};
  fields["config"] = json_of(from_wire(work.config));
  fields["secure_aggregation"] = work.secure;
  fields["privacy"] = work.privacy.clip == 0
                          ? json{}
                          : json{{"clip", work.privacy.clip},
                                 {"noise_multiplier", work.privacy.noise_multiplier},
                                 {"at", work.privacy.at_node ? "node" : "link"}};
  append(file_, event, fields);
}

void audit_log::write(const char* event, const std::string& node,
                      const wire::fl_outcome& outcome) const {
  auto fields = fields_of(outcome.task);
  fields["node"] = node;
  if (outcome.failure) {
    fields["error"] = {{"kind", outcome.failure.kind()}, {"message", outcome.failure.message()}};
  } else if (outcome.task.step != wire::fl_step::work) {
    std::string all;
    for (const auto& each : outcome.peers)
      all += each.cipher_key + each.mask_key + each.share;
    fields["keys_or_shares"] = {{"xxh128", hash_of(all)}, {"bytes", all.size()}};
  } else if (!outcome.task.is_message) {
    fields["num_examples"] = outcome.num_examples;
    fields["metrics"] = from_wire(outcome.metrics);
    fields["metrics"].update(texts_in(outcome.metrics));
  }
  if (!outcome.update_hash.empty())
    fields["update"] = {{"xxh128", outcome.update_hash}, {"bytes", outcome.update_bytes}};
  if (outcome.clip_vote != 0)
    fields["clip_vote"] = outcome.clip_vote;
  append(file_, event, fields);
}

} // namespace roost::fl
