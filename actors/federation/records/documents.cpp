#include "actors/federation/records/documents.hpp"

#include "actors/federation/setting_json.hpp"

#include <openssl/crypto.h>

#include <cmath>

namespace roost::fl {

namespace {

using json = nlohmann::json;

std::string to_hex(std::string_view bytes) {
  std::string digits;
  for (const auto each : bytes)
    digits += fmt::format("{:02x}", static_cast<unsigned char>(each));
  return digits;
}

/// Empty for anything but pairs of digits.
std::string from_hex(const std::string& digits) {
  std::string bytes(digits.size() / 2, '\0');
  std::size_t count = 0;
  const int done = OPENSSL_hexstr2buf_ex(reinterpret_cast<unsigned char*>(bytes.data()),
                                         bytes.size(), &count, digits.c_str(), '\0');
  return done == 1 ? bytes.substr(0, count) : "";
}

json object_in(const std::string& text) {
  // Printing a value recurses, so what lies deeper than any of these files' fields is dropped.
  const auto is_shallow = [](int depth, json::parse_event_t, json&) { return depth < 16; };
  // The parser's own words would quote the text, which may hold a key.
  auto document = json::parse(text, is_shallow, false);
  if (!document.is_object())
    refuse("it is not a JSON object in UTF-8");
  return document;
}

json versioned(const std::string& text, const path& file) {
  auto document = object_in(text);
  if (!document.contains("version") || !document["version"].is_number())
    refuse("it has no version");
  require_format(document["version"].dump(), file);
  return document;
}

const json& member(const json& object, const char* name) {
  const auto found = object.find(name);
  if (found == object.end())
    refuse("it has no '{}'", name);
  return *found;
}

template <class T>
T field(const json& object, const char* name) {
  try {
    return member(object, name).get<T>();
  } catch (const json::exception&) {
    refuse("its '{}' has the wrong type", name);
  }
}

/// For a field that not every file has.
template <class T>
T field_or(const json& object, const char* name, T otherwise) {
  return object.contains(name) ? field<T>(object, name) : otherwise;
}

/// JSON has no NaN or infinity, so they are null.
metric_map metrics_in(const json& object, const char* name) {
  metric_map metrics;
  if (!object.contains(name))
    return metrics;
  if (!object[name].is_object())
    refuse("its '{}' is not an object", name);
  for (const auto& [key, value] : object[name].items())
    if (value.is_number() || value.is_null())
      metrics[key] = value.is_null() ? std::nan("") : value.get<double>();
  return metrics;
}

/// The metrics that `metrics_in` leaves out.
text_map texts_in(const json& object) {
  text_map texts;
  if (object.contains("metrics"))
    for (const auto& [key, value] : object["metrics"].items())
      if (!value.is_number() && !value.is_null())
        texts[key] = value.is_string() ? value.get<std::string>() : printed(value);
  return texts;
}

json metrics_object(const metric_map& metrics, const text_map& texts) {
  json object = metrics;
  object.update(texts);
  return object;
}

settings settings_in(const json& object) {
  settings values;
  for (const auto& [name, value] : object.items())
    values[name] = setting_in(value);
  return values;
}

json error_object(const error& failure) {
  if (!failure)
    return nullptr;
  return {{"kind", failure.kind()},
          {"message", failure.message()},
          {"encoded", to_hex(encode_error(failure))}};
}

error error_in(const json& object) {
  const auto& failure = member(object, "error");
  return failure.is_null() ? error{}
                           : decode_error(from_hex(field<std::string>(failure, "encoded")));
}

json phase_object(const phase_result& phase) {
  auto nodes = json::array();
  for (const auto& each : phase.nodes)
    nodes.push_back({{"node", each.node},
                     {"num_examples", each.num_examples},
                     {"metrics", metrics_object(each.metrics, each.texts)},
                     {"seconds", each.duration.count()},
                     {"staleness", each.staleness},
                     {"update_bytes", each.update_bytes},
                     {"absence", each.absence},
                     {"error", error_object(each.failure)}});
  return {{"nodes", nodes}, {"metrics", phase.metrics}, {"seconds", phase.duration.count()}};
}

phase_result phase_in(const json& object) {
  phase_result phase{.metrics = metrics_in(object, "metrics"),
                     .duration = seconds{field<double>(object, "seconds")}};
  for (const auto& each : member(object, "nodes"))
    phase.nodes.push_back(
        {field<std::string>(each, "node"), field<std::int64_t>(each, "num_examples"),
         metrics_in(each, "metrics"), field<std::uint64_t>(each, "update_bytes"),
         field<std::string>(each, "absence"), error_in(each), texts_in(each),
         seconds{field_or(each, "seconds", 0.0)}, field_or<std::uint32_t>(each, "staleness", 0)});
  return phase;
}

json round_object(const round_result& result) {
  json object{{"version", format_version},
              {"round", result.round},
              {"model_hash", result.model_hash},
              {"training", phase_object(result.training)},
              {"evaluation", phase_object(result.evaluation)},
              {"central", result.central},
              {"complete", result.complete},
              {"strategy", result.strategy},
              {"config", json_of(result.config)},
              {"secure_aggregation", result.secure_aggregation}};
  if (const auto& spent = result.privacy)
    object.update({{"epsilon", spent->epsilon},
                   {"delta", spent->delta},
                   {"clip", spent->clip},
                   {"next_clip", spent->next_clip}});
  return object;
}

} // namespace

std::string to_document(const invitation& what) {
  json document{
      {"version", format_version}, {"addresses", what.addresses}, {"key_name", what.key_name}};
  if (what.node_key.empty())
    document["key"] = to_hex(what.key);
  else
    document.update(
        {{"link_fingerprint", to_hex(what.key)}, {"node_fingerprint", to_hex(what.node_key)}});
  return printed(document, 2) + '\n';
}

invitation parse_invitation(const std::string& text, const path& file) {
  const auto document = versioned(text, file);
  const auto key_name = field<std::string>(document, "key_name");
  const auto node_key = from_hex(field_or<std::string>(document, "node_fingerprint", ""));
  return {node_of(key_name), key_name,
          from_hex(field<std::string>(document, node_key.empty() ? "key" : "link_fingerprint")),
          field<std::vector<std::string>>(document, "addresses"), node_key};
}

std::string to_json(const round_result& result) {
  return printed(round_object(result));
}

round_result parse_round(const std::string& text, const path& file) {
  const auto document = versioned(text, file);
  round_result result{field<std::uint32_t>(document, "round"),
                      field<std::string>(document, "model_hash"),
                      phase_in(member(document, "training")),
                      phase_in(member(document, "evaluation")),
                      metrics_in(document, "central"),
                      field<bool>(document, "complete"),
                      field_or<std::string>(document, "strategy", ""),
                      settings_in(field_or(document, "config", json::object()))};
  result.secure_aggregation = field_or(document, "secure_aggregation", false);
  if (document.contains("epsilon"))
    result.privacy = {field<double>(document, "epsilon"), field<double>(document, "delta"),
                      field<double>(document, "clip"), field<double>(document, "next_clip")};
  return result;
}

std::string to_json(const run_status& status) {
  auto nodes = json::array();
  for (const auto& each : status.nodes)
    nodes.push_back({{"node", each.node},
                     {"connected", each.connected},
                     {"stage", each.stage},
                     {"bytes", each.bytes},
                     {"bytes_total", each.bytes_total}});
  auto history = json::array();
  for (const auto& each : status.history)
    history.push_back(round_object(each));
  return printed({{"version", format_version},
                  {"state", status.state},
                  {"reason", status.reason},
                  {"round", status.round},
                  {"rounds", status.rounds},
                  {"error", error_object(status.failure)},
                  {"nodes", nodes},
                  {"history", history}});
}

run_status parse_status(const std::string& text, const path& file) {
  const auto document = versioned(text, file);
  run_status status{field<std::string>(document, "state"), field<std::uint32_t>(document, "round"),
                    field<std::uint32_t>(document, "rounds"), error_in(document)};
  if (document.contains("reason"))
    status.reason = field<std::string>(document, "reason");
  for (const auto& each : member(document, "nodes"))
    status.nodes.push_back({field<std::string>(each, "node"), field<bool>(each, "connected"),
                            field<std::string>(each, "stage"), field<std::uint64_t>(each, "bytes"),
                            field<std::uint64_t>(each, "bytes_total")});
  return status;
}

std::string task_document(bool evaluate, const context& facts) {
  return printed({{"version", format_version},
                  {"action", evaluate ? "evaluate" : "train"},
                  {"node", facts.node},
                  {"round", facts.round},
                  {"config", json_of(facts.config)},
                  {"parameters", json_of(facts.parameters)}},
                 2) +
         '\n';
}

std::pair<bool, context> parse_task(const std::string& text, const path& file) {
  const auto document = versioned(text, file);
  return {field<std::string>(document, "action") == "evaluate",
          {field<std::string>(document, "node"), field<std::uint32_t>(document, "round"),
           settings_in(member(document, "config")), settings_in(member(document, "parameters"))}};
}

std::string to_document(const evaluation& report) {
  return printed({{"num_examples", report.num_examples},
                  {"metrics", metrics_object(report.metrics, report.texts)}}) +
         '\n';
}

evaluation parse_report(const std::string& text) {
  const auto document = object_in(text);
  const auto& count = member(document, "num_examples");
  const auto weight = count.is_number() ? count.get<double>() : 0.5;
  if (weight != std::floor(weight) || std::abs(weight) > 0x1p53)
    refuse("its 'num_examples' is not a whole number under 2^53");
  return {static_cast<std::int64_t>(weight), metrics_in(document, "metrics"), texts_in(document)};
}

} // namespace roost::fl
