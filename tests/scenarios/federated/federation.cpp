#include "tests/scenarios/federated/federation.hpp"

#include "tests/scenarios/support/eventually.hpp"
#include "tests/scenarios/support/processes.hpp"

#include <cmath>
#include <csignal>
#include <filesystem>

namespace roost::scenario {

namespace {

using namespace literals;
namespace fs = std::filesystem;

void reach(const std::string& folder, const std::string& what, std::uint32_t round) {
  const auto step = folder + '/' + what + '-' + std::to_string(round);
  note_run(step);
  if (!eventually([&] { return !fs::exists(step + ".held"); }, 2 * patience))
    throw std::runtime_error{step + " was never released"};
}

void go_wrong(const std::string& fault, fl::update& made) {
  if (fault == "throw")
    throw std::runtime_error{"no data today"};
  if (fault == "crash")
    std::raise(SIGSEGV);
  if (fault == "leak")
    leak(1_GiB);
  if (fault == "leak" || fault == "stall")
    stall();
  if (fault == "nan")
    made.model["w"].edit<float>()[3] = std::nanf("");
  if (fault == "shape")
    made.model["w"] = fl::array{dtype::float32, {2}};
  if (fault == "missing")
    made.model = {{"w", made.model.at("w")}};
  if (fault == "negative" || fault == "weightless")
    made.num_examples = fault == "negative" ? -1 : 0;
}

fl::update train(fl::tensors model, fl::context& facts) {
  reach(facts.text("folder"), facts.node + "-train", facts.round);
  if (!facts.state.contains("calls"))
    facts.state["calls"] = fl::array{dtype::int64, {}};
  const auto calls = ++facts.state["calls"].edit<std::int64_t>()[0];
  auto seed = static_cast<std::uint32_t>(facts.node.back() * 1000 + facts.round * 31 + calls);
  const auto weights = model["w"].edit<float>();
  for (float *at = weights.data(), *end = at + weights.size(); at != end; ++at) {
    seed = seed * 1664525 + 1013904223;
    *at = *at * 0.9F + static_cast<float>(seed >> 8) * 0x1p-24F;
  }
  model["tally"].edit<std::int64_t>()[(facts.node.back() + 3) % 4] += 4;
  fl::update made{std::move(model), 10, {{"calls", calls}, {"rate", facts.number("rate")}}};
  if (facts.round == 1 && facts.parameters.contains("fault"))
    go_wrong(facts.text("fault"), made);
  if (!facts.examples.empty())
    made.num_examples = std::ssize(facts.examples);
  return made;
}

fl::evaluation evaluate(const fl::tensors& model, fl::context& facts) {
  if (!facts.node.empty())
    reach(facts.text("folder"), facts.node + "-evaluate", facts.round);
  return {3, {{"first", model.at("w").values<float>()[0]}}};
}

/// FedAvgM, which has a state to lose, with a step before it.
class watched_strategy final : public fl::strategy {
public:
  explicit watched_strategy(std::string folder) : folder_{std::move(folder)} {}

  fl::tensors combine(const fl::tensors& model, std::vector<fl::update>& updates) override {
    const auto done = state.empty() ? 0 : state.at("step").values<std::int64_t>()[0];
    reach(folder_, "combine", static_cast<std::uint32_t>(done + 1));
    const auto inner = fl::make_strategy("FedAvgM", {{"server_momentum", 0.5}});
    inner->state = state;
    auto next = inner->combine(model, updates);
    state = inner->state;
    return next;
  }

private:
  std::string folder_;
};

void play_link(const std::string& folder) {
  fl::link{
      {.directory = folder + "/link",
       .model = model_of(2 << 20),
       .strategy = std::make_shared<watched_strategy>(folder),
       .rounds = 3,
       .min_nodes = 2,
       .quorum = 2,
       .compression = fl::compression::float16,
       .configure =
           [&](std::uint32_t round) {
             reach(folder, "configure", round);
             return fl::settings{{"rate", 1.0}};
           },
       .evaluate =
           [&](std::uint32_t round, const fl::tensors&) {
             reach(folder, "central", round);
             return fl::metric_map{};
           },
       .on_round = [&](const fl::round_result& result) { reach(folder, "report", result.round); }}}
      .get();
}

fl::node_options options_of(const std::string& folder, const std::string& name,
                            fl::node_options options) {
  options.invitation = folder + '/' + name + ".invitation";
  if (options.directory.empty())
    options.directory = folder + '/' + name;
  options.parameters["folder"] = folder;
  return options;
}

template <class Running>
error ending_of(const Running& it) {
  if (!it.wait(4 * patience))
    throw std::runtime_error{"it never ended"};
  try {
    it.get();
    return {};
  } catch (const error& failure) {
    return failure;
  }
}

} // namespace

const fl::app walker{"walker", {train, evaluate}};

fl::tensors model_of(std::uint64_t elements) {
  return {{"w", fl::array{dtype::float32, {elements}}}, {"tally", fl::array{dtype::int64, {4}}}};
}

std::optional<int> play(const std::vector<std::string>& words) {
  if (words.size() == 2 && words[0] == "link")
    play_link(words[1]);
  else if (words.size() == 3 && words[0] == "node")
    fl::node{walker, options_of(words[1], words[2], {})}.get();
  else if (words.size() == 2 && words[0] == "answer")
    walker.answer(words[1]);
  else
    return std::nullopt;
  return 0;
}

fl::link_options federation::options(std::uint32_t rounds, std::uint32_t nodes,
                                     std::uint64_t elements) const {
  return {.directory = folder_ / "link",
          .model = model_of(elements),
          .rounds = rounds,
          .min_nodes = nodes,
          .quorum = 1,
          .config = {{"rate", 0.5}}};
}

void federation::invite(const std::string& name, const std::string& address) const {
  fl::invite(folder_ / "link", name, folder_ / (name + ".invitation"), address);
}

fl::node& federation::start_node(const std::string& name, fl::node_options options) {
  if (!fs::exists(folder_ / (name + ".invitation")))
    invite(name);
  return nodes_.emplace_back(walker, options_of(path(), name, std::move(options)));
}

void federation::hold(const std::string& step) const {
  append_line(folder_ / (step + ".held"), "");
}

void federation::release(const std::string& step) const {
  fs::remove(folder_ / (step + ".held"));
}

void federation::await(const std::string& step) const {
  await_run(folder_ / step);
}

std::size_t federation::times(const std::string& step) const {
  return runs(folder_ / step);
}

fl::run_result result_of(const fl::link& server) {
  ending_of(server);
  return server.get();
}

error failure_of(const fl::link& server) {
  return ending_of(server);
}

error failure_of(const fl::node& member) {
  return ending_of(member);
}

std::vector<std::string> counted(const fl::phase_result& phase) {
  std::vector<std::string> names;
  for (const auto& each : phase.nodes)
    if (each.absence.empty())
      names.push_back(each.node);
  return names;
}

std::uint64_t bytes_in(const std::string& folder, std::string_view prefix) {
  std::uint64_t total = 0;
  std::error_code gone;
  for (const auto& each : fs::directory_iterator{folder, gone})
    if (const auto size = each.file_size(gone);
        !gone && each.path().filename().string().starts_with(prefix))
      total += size;
  return total;
}

} // namespace roost::scenario
