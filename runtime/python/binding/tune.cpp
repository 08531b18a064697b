// `roost._core.tune`: studies. roost/tune/ has checked the names and the types.

#include "actors/study/json.hpp"
#include "actors/study/space.hpp"
#include "runtime/python/binding/calls.hpp"
#include "runtime/studies/trial_command.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

namespace roost::python {
namespace {

scalar scalar_of(nb::handle value) {
  if (value.is_none())
    return {};
  if (PyBool_Check(value.ptr()))
    return nb::cast<bool>(value);
  if (PyLong_Check(value.ptr()))
    return nb::cast<std::int64_t>(value);
  return PyFloat_Check(value.ptr()) ? scalar{nb::cast<double>(value)}
                                    : scalar{nb::cast<std::string>(value)};
}

named_values values_of(const nb::dict& given) {
  named_values values;
  for (const auto [name, value] : given)
    values.items.emplace_back(nb::cast<std::string>(name), scalar_of(value));
  return values;
}

nb::dict dict_of(const named_values& values) {
  nb::dict out;
  for (const auto& [name, value] : values.items)
    out[lenient_text(name)] = std::visit(
        []<class T>(const T& held) -> nb::object {
          if constexpr (std::same_as<T, std::monostate>)
            return nb::none();
          else if constexpr (std::same_as<T, std::string>)
            return lenient_text(held);
          else
            return nb::cast(held);
        },
        value.held);
  return out;
}

nb::object bytes_or_none(const std::optional<std::string>& bytes) {
  return bytes ? nb::object{nb::bytes{bytes->data(), bytes->size()}} : nb::none();
}

/// The fields of a `roost.tune.Trial`, in order.
nb::tuple fields_of(const trial_record& trial) {
  nb::list reports;
  nb::list curve;
  for (const auto& each : trial.reports) {
    reports.append(dict_of(each.fields));
    if (each.value)
      curve.append(nb::make_tuple(each.time, *each.value));
  }
  const bool failed = static_cast<bool>(trial.error);
  return nb::make_tuple(
      trial.number, dict_of(trial.params), study::name_of(trial.outcome), trial.value,
      failed ? nb::object{lenient_text(trial.error.kind())} : nb::none(), reports, curve,
      trial.runs, trial.duration.count(), trial.peak_bytes, lenient_text(trial.output),
      trial.parent, bytes_or_none(trial.checkpoint), trial.other_values, trial.returned,
      trial.was_stopped, bytes_or_none(trial.result),
      bytes_or_none(failed ? std::optional{encode_error(trial.error)} : std::nullopt));
}

/// The study runs without the GIL, and the dict of options keeps the two functions alive.
class python_searcher final : public searcher {
public:
  python_searcher(nb::handle asker, nb::handle teller) : ask_{asker}, tell_{teller} {}

  std::optional<named_values> ask(std::uint64_t number) override {
    const nb::gil_scoped_acquire gil;
    const auto proposed = ask_(number);
    if (proposed.is_none())
      return std::nullopt;
    return values_of(nb::cast<nb::dict>(proposed));
  }
  void tell(const trial_record& trial) override {
    const nb::gil_scoped_acquire gil;
    tell_(fields_of(trial));
  }

private:
  nb::handle ask_;
  nb::handle tell_;
};

study_options options_of(const nb::dict& given) {
  const auto take = [&]<class T>(const char* name, T& field) {
    if constexpr (std::is_enum_v<T>)
      field = static_cast<T>(nb::cast<int>(given[name]));
    else
      field = nb::cast<T>(given[name]);
  };
  study_options x;
  for (const auto each : given["space"]) {
    auto& [name, range] = x.space.emplace_back();
    name = nb::cast<std::string>(each[0]);
    range = {.kind = static_cast<dimension::shape>(nb::cast<int>(each[1])),
             .spacing = nb::cast<bool>(each[3]) ? scale::log : scale::linear,
             .points = nb::cast<std::int64_t>(each[4])};
    for (const auto value : each[2])
      range.values.push_back(scalar_of(value));
  }
  const auto file = nb::cast<nb::bytes>(given["file"]);
  x.file = {file.c_str(), file.size()};
  x.total_time = seconds{nb::cast<double>(given["total_time"])};
  take("metric", x.metric);
  take("direction", x.direction);
  take("time_attribute", x.time_attribute);
  take("trials", x.trials);
  take("concurrency", x.concurrency);
  take("search", x.search);
  take("seed", x.seed);
  take("scheduler", x.scheduler.kind);
  take("min_time", x.scheduler.min_time);
  take("max_time", x.scheduler.max_time);
  take("reduction_factor", x.scheduler.reduction_factor);
  take("min_trials", x.scheduler.min_trials);
  take("population", x.scheduler.population);
  take("interval", x.scheduler.interval);
  take("quantile", x.scheduler.quantile);
  take("keep_checkpoints", x.keep_checkpoints);
  take("gang", x.gang);
  for (const auto each : given["starting_points"])
    x.starting_points.push_back(values_of(nb::cast<nb::dict>(each)));
  for (const auto each : given["other_objectives"])
    x.other_objectives.push_back(
        {nb::cast<std::string>(each[0]), static_cast<direction>(nb::cast<int>(each[1]))});
  take("error_score", x.error_score);
  take("give_up_after", x.give_up_after);
  take("progress", x.progress);
  if (given.contains("ask"))
    x.searcher = std::make_shared<python_searcher>(given["ask"], given["tell"]);
  if (given.contains("on_trial"))
    x.on_trial = [call = nb::handle{given["on_trial"]}](const trial_record& trial) {
      const nb::gil_scoped_acquire gil;
      call(fields_of(trial));
    };
  return x;
}

/// Holds the record, and with it the study's lock, until it has run.
class python_study {
public:
  explicit python_study(nb::dict given) : given_{std::move(given)}, options_{options_of(given_)} {
    without_gil([&] { driver_.emplace(options_); });
  }

  /// A trial is `function(number, the JSON of its parameters, *shared)`.
  study_result run_function(connection& link, sent_function& function, const task_options& each,
                            const nb::list& shared) {
    std::vector<future_handle> inputs;
    for (const auto future : shared)
      inputs.push_back(state_of(future));
    const auto write = [&](value_writer to, const trial_record& next) {
      const auto args = to.tuple(2)[0].tuple(2 + inputs.size());
      args[0].integer(static_cast<std::int64_t>(next.number));
      args[1].copying().text(study::to_json(next.params));
      for (std::size_t index = 0; index < inputs.size(); ++index)
        args[2 + index].input(inputs[index]->id());
    };
    return run(link.client(), {.spec = spec_of(link, function, each), .write_arguments = write});
  }

  study_result run_command(connection& link, const std::vector<std::string>& words,
                           const task_options& each, const std::string& directory) {
    const auto cluster = link.client().options(each);
    return run(cluster, command_program(cluster, {words, directory}, options_.space));
  }

  void close() { driver_.reset(); }

private:
  study_result run(const client& cluster, trial_program program) {
    program.on_idle = [] {
      const nb::gil_scoped_acquire gil;
      if (PyErr_CheckSignals() != 0)
        nb::raise_python_error();
    };
    return without_gil([&] {
      driver_.value().run(cluster, std::move(program));
      return driver_->result();
    });
  }

  nb::dict given_;
  study_options options_;
  std::optional<study_driver> driver_;
};

/// False if the study has stopped the trial.
template <class Work>
bool goes_on(const Work& work) {
  if (fork_depth() > 0)
    throw error{invalid_request{{}, "a trial cannot report or checkpoint from a forked process"}};
  try {
    without_gil(work);
    return true;
  } catch (const trial_stopped&) {
    return false;
  }
}

void bind_trial(nb::module_& tune) {
  nb::class_<trial>{tune, "RunningTrial"}
      .def("__init__", [](trial* place, std::uint64_t number) { new (place) trial{number, {}}; })
      .def_ro("number", &trial::number)
      .def("report",
           [](const trial& running, const nb::dict& given, bool last) {
             const auto fields = values_of(given);
             return goes_on([&] { last ? running.report_last(fields) : running.report(fields); });
           })
      .def("save",
           [](const trial& running, const nb::bytes& saved) {
             const std::string_view bytes{saved.c_str(), saved.size()};
             return goes_on([&] { running.save_checkpoint(bytes); });
           })
      .def("save_result",
           [](const trial& running, const nb::bytes& saved) {
             const std::string_view bytes{saved.c_str(), saved.size()};
             return goes_on([&] { running.save_result(bytes); });
           })
      .def("load", [](const trial& running) {
        std::optional<std::string> bytes;
        const bool heard = goes_on([&] { bytes = running.checkpoint(); });
        return nb::make_tuple(heard, bytes_or_none(bytes));
      });
}

/// Removes a text constant from the space and the trials, and gives it if there was one.
std::optional<std::string> take_constant(study_result& study, const std::string& name) {
  const auto is_named = [&](const auto& each) { return each.first == name; };
  const auto found = std::ranges::find_if(study.space, is_named);
  if (found == study.space.end())
    return std::nullopt;
  auto text = study::to_text(found->second.values.at(0));
  study.space.erase(found);
  for (auto& each : study.trials)
    std::erase_if(each.params.items, is_named);
  return text;
}

void bind_result(nb::module_& tune) {
  nb::class_<study_result>{tune, "Result"}
      .def_ro("metric", &study_result::metric)
      .def_ro("time_attribute", &study_result::time_attribute)
      .def_prop_ro("maximises", [](const study_result& x) { return x.direction == direction::max; })
      .def_prop_ro("seconds", [](const study_result& x) { return x.elapsed.count(); })
      .def_prop_ro("best_index",
                   [](const study_result& x) {
                     const auto* best = x.best();
                     return best != nullptr ? std::optional{best - x.trials.data()} : std::nullopt;
                   })
      .def_prop_ro("other_objectives",
                   [](const study_result& x) {
                     nb::list all;
                     for (const auto& each : x.other_objectives)
                       all.append(nb::make_tuple(lenient_text(each.metric),
                                                 each.direction == direction::max));
                     return all;
                   })
      .def("front_indices",
           [](const study_result& x) {
             nb::list all;
             for (const auto* each : x.pareto_front())
               all.append(each - x.trials.data());
             return all;
           })
      .def("trials",
           [](const study_result& x) {
             nb::list all;
             for (const auto& each : x.trials)
               all.append(fields_of(each));
             return all;
           })
      .def("take_constant", &take_constant)
      .def("summary", [](const study_result& x) { return lenient_text(to_summary(x)); })
      .def("csv", [](const study_result& x) { return lenient_text(to_csv(x)); })
      .def("json", [](const study_result& x) { return lenient_text(to_json(x)); })
      .def("svg", [](const study_result& x) { return lenient_text(to_svg(x)); });
}

} // namespace

ROOST_BINDING(module) {
  auto tune = module.def_submodule("tune");
  bind_trial(tune);
  bind_result(tune);
  nb::class_<python_study>{tune, "OpenStudy"}
      .def(nb::init<nb::dict>())
      .def("run_function", &python_study::run_function)
      .def("run_command", &python_study::run_command)
      .def("close", &python_study::close);
  tune.def("load", [](const nb::bytes& file) {
    return without_gil(
        [path = std::string{file.c_str(), file.size()}] { return load_study(path); });
  });
}

} // namespace roost::python
