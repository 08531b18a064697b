#include "actors/federation/node/task.hpp"

#include "actors/federation/checks.hpp"
#include "actors/federation/conversions.hpp"
#include "actors/federation/privacy/secure_node.hpp"
#include "actors/federation/records/documents.hpp"
#include "actors/federation/storage/deltas.hpp"
#include "actors/federation/storage/safetensors.hpp"
#include "actors/federation/strategies/scaffold.hpp"

namespace roost::fl {

namespace {

// The files of a task that a command answers.
constexpr const char* task_file = "job.json";
constexpr const char* model_file = "model.safetensors";
constexpr const char* state_file = "state.safetensors";
constexpr const char* correction_file = "correction.safetensors";
constexpr const char* update_file = "update.safetensors";
constexpr const char* result_file = "result.json";

update call(const app_functions& app, bool evaluate, const tensors& model, context& facts) {
  if (!evaluate && !app.train)
    refuse("the app has no train function");
  if (!evaluate)
    return app.train(model, facts);
  auto report = app.evaluate ? app.evaluate(model, facts) : evaluation{};
  return {{}, report.num_examples, std::move(report.metrics), {}, std::move(report.texts)};
}

tensors load_if_any(const path& folder, const std::string& name) {
  return name.empty() ? tensors{} : load(folder / name);
}

/// The update in the form in which it leaves the node.
tensors contents_for_link(const wire::fl_task_input& input, const model_and_controls& sent,
                          update made, const tensors& correction, wire::fl_held& after) {
  const auto& work = input.work;
  made.model = conformed(sent.model, made.model);
  if (work.secure) {
    auto encoded = encode_for_sum(sent.model, made, work);
    mask(input.node, after.secrets, encoded);
    return encoded;
  }
  if (work.privacy.at_node) {
    auto noisy = add_with_noise(sent.model, {&made, 1}, work.privacy, 1);
    after.outcome.clip_vote = noisy.vote;
    return std::move(noisy.model);
  }
  if (sent.controls.empty())
    return made.model;
  const auto own = next_controls(sent.model, made, correction);
  after.control_file = input.stem + ".control";
  write_tensors(path{input.directory} / after.control_file, own);
  return with_controls(made.model, own);
}

void write_update(const wire::fl_task_input& input, const tensors& sent, tensors contents,
                  wire::fl_held& after) {
  const path folder = input.directory;
  metadata notes;
  // An encoding that only a later version knows is answered with the whole model.
  if (const auto how = static_cast<compression>(input.work.compression);
      !input.work.secure && (how == compression::float16 || how == compression::int8)) {
    auto residual = load_if_any(folder, after.residual_file);
    contents = compress(sent, contents, how, residual);
    notes[deltas_note] = std::to_string(format_version);
    after.residual_file = input.stem + ".residual";
    write_tensors(folder / after.residual_file, residual);
  }
  after.update_file = input.stem + ".update";
  const auto written = write_tensors(folder / after.update_file, contents, notes);
  after.outcome.update_hash = written.hash;
  after.outcome.update_bytes = written.bytes;
}

/// The record that a task starts from.
wire::fl_held carried_over(const wire::fl_task_input& input) {
  auto held = input.before;
  held.outcome = {input.work.task};
  held.update_file.clear();
  return held;
}

evaluation ask(const path& folder, const std::function<void()>& run, bool evaluate,
               const tensors& model, context& facts) {
  remove_if(folder, [](const auto&) { return true; });
  make_folder(folder);
  write_tensors(folder / model_file, model);
  write_tensors(folder / state_file, facts.state);
  if (!facts.correction.empty())
    write_tensors(folder / correction_file, facts.correction);
  write_durably(folder / task_file, task_document(evaluate, facts));
  run();
  const auto text = contents_of(folder / result_file);
  if (!text && !evaluate)
    refuse("the command wrote no {} into the folder that is its last argument", result_file);
  facts.state = load(folder / state_file);
  try {
    return text ? parse_report(*text) : evaluation{};
  } catch (const error& fault) {
    refuse("the command's {} cannot be used: {}. It looks like {{\"num_examples\": 390, "
           "\"metrics\": {{\"loss\": 0.3}}}}, with null for NaN",
           result_file, fault.message());
  }
}

} // namespace

std::string perform(const app_functions& app, const std::string& encoded_input) {
  wire::fl_task_input input;
  if (!wire::decode(encoded_input, input))
    refuse("the task cannot be decoded");
  const path folder = input.directory;
  const auto& task = input.work.task;
  const auto file = load(folder / input.model_file);
  const auto sent = separate_controls(file);
  const auto state = load_if_any(folder, input.before.state_file);
  const auto correction =
      sent.controls.empty()
          ? tensors{}
          : correction_of(sent.controls, load_if_any(folder, input.before.control_file));
  auto after = carried_over(input);
  if (input.work.secure && !task.evaluate)
    receive_shares(input.node, input.work, after.secrets);
  context facts{input.node,
                task.round,
                from_wire(input.work.config),
                from_wire(input.parameters),
                std::move(input.examples),
                state,
                correction};
  const auto made = call(app, task.evaluate, sent.model, facts);

  // The link checks too. But quantising would hide a NaN, and a bad update is not worth sending.
  auto fault = report_fault(made.num_examples, made.metrics, made.texts);
  if (fault.empty() && !task.evaluate && !input.work.task.is_message)
    fault = tensor_fault(sent.model, made.model);
  if (!fault.empty())
    return wire::encoded(wire::fl_held{.outcome = {task, rejection(input.node, fault)}});

  after.outcome = {task, {}, made.num_examples, to_wire(made.metrics, made.texts)};
  if (!task.evaluate)
    write_update(input, file,
                 input.work.task.is_message
                     ? made.model
                     : contents_for_link(input, sent, made, correction, after),
                 after);
  if (facts.state != state) {
    after.state_file = input.stem + ".state";
    write_tensors(folder / after.state_file, facts.state);
  }
  return wire::encoded(after);
}

wire::fl_held perform_secure_step(const wire::fl_task_input& input) {
  auto after = carried_over(input);
  after.outcome.peers = answer_step(input.node, input.work, after.secrets);
  return after;
}

app_functions app_in_folder(const std::string& folder, const std::function<void()>& run) {
  return {.train =
              [=](const tensors& model, context& facts) {
                auto report = ask(folder, run, false, model, facts);
                const auto file = path{folder} / update_file;
                if (!on_disk([&] { return std::filesystem::exists(file); }))
                  refuse("the command wrote no {} into the folder that is its last argument",
                         update_file);
                return update{load(file),
                              report.num_examples,
                              std::move(report.metrics),
                              {},
                              std::move(report.texts)};
              },
          .evaluate = [=](const tensors& model,
                          context& facts) { return ask(folder, run, true, model, facts); }};
}

void answer_in_folder(const app_functions& app, const std::string& folder) {
  const auto in = [&](const char* name) { return path{folder} / name; };
  const auto text = contents_of(in(task_file));
  if (!text)
    refuse("'{}' holds no task; `roost fl node` gives its command such a folder", folder);
  auto [evaluate, facts] = parse_task(*text, in(task_file));
  facts.state = load(in(state_file));
  if (on_disk([&] { return std::filesystem::exists(in(correction_file)); }))
    facts.correction = load(in(correction_file));
  const auto made = call(app, evaluate, load(in(model_file)), facts);
  if (!evaluate)
    write_tensors(in(update_file), made.model);
  write_tensors(in(state_file), facts.state);
  write_durably(in(result_file),
                to_document(evaluation{made.num_examples, made.metrics, made.texts}));
}

} // namespace roost::fl
