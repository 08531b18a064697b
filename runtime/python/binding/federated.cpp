// `roost.fl`: tensors, strategies, links and nodes. Tensors cross as lists of
// `(name, dtype, shape, bytes)`, and results as JSON.

#include "actors/federation/conversions.hpp"
#include "actors/federation/link/link_role.hpp"
#include "actors/federation/records/documents.hpp"
#include "actors/federation/rounds/exchange.hpp"
#include "runtime/federation/fl_command.hpp"
#include "runtime/federation/fl_service.hpp"
#include "runtime/python/binding/binding.hpp"

#include <nanobind/ndarray.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/set.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

namespace roost::python {

namespace {

using fl::detail::service;
using shared_object = std::shared_ptr<nb::object>;

/// For any thread to let go of.
shared_object shared(nb::handle object) {
  return {new nb::object{nb::borrow(object)}, [](nb::object* held) {
            const nb::gil_scoped_acquire gil;
            delete held;
          }};
}

/// Calls Python from a thread of a link's or a node's.
template <class Call>
auto in_python(const Call& call) {
  const nb::gil_scoped_acquire gil;
  try {
    return call();
  } catch (const nb::python_error& raised) {
    throw error{
        task_failed{{}, nb::type_name(raised.type()).c_str(), nb::str(raised.value()).c_str()}};
  }
}

struct borrowed_storage final : fl::array::storage {
  shared_object owner;
};

dtype dtype_named(const std::string& name) {
  for (int each = 0; each <= static_cast<int>(dtype::float64); ++each)
    if (to_string(static_cast<dtype>(each)) == name)
      return static_cast<dtype>(each);
  fl::refuse("a tensor cannot hold {}", name);
}

/// Borrows the elements.
fl::tensors tensors_from(nb::handle items) {
  fl::tensors made;
  for (const auto item : items) {
    const auto bytes =
        nb::cast<nb::ndarray<const std::uint8_t, nb::ndim<1>, nb::c_contig>>(item[3], false);
    const auto storage = std::make_shared<borrowed_storage>();
    storage->owner = shared(item[3]);
    made[nb::cast<std::string>(item[0])] = {
        dtype_named(nb::cast<std::string>(item[1])), nb::cast<tensor_shape>(item[2]),
        std::as_bytes(std::span{bytes.data(), bytes.size()}), storage};
  }
  return made;
}

enum class access : bool { view, copy };

nb::list items_of(const fl::tensors& values, access how) {
  nb::list items;
  for (const auto& [name, each] : values) {
    auto* kept = new fl::array{each};
    const nb::capsule owner{kept, [](void* it) noexcept { delete static_cast<fl::array*>(it); }};
    const std::size_t size = each.bytes().size();
    using writable = nb::ndarray<nb::numpy, std::uint8_t>;
    using read_only = nb::ndarray<nb::numpy, const std::uint8_t>;
    items.append(nb::make_tuple(name, std::string{to_string(each.type())}, each.shape(),
                                how == access::copy
                                    ? nb::cast(writable{kept->edit_bytes().data(), {size}, owner})
                                    : nb::cast(read_only{kept->bytes().data(), {size}, owner})));
  }
  return items;
}

fl::settings settings_from(nb::handle values) {
  fl::settings made;
  for (const auto [key, value] : nb::cast<nb::dict>(values)) {
    auto& entry = made[nb::cast<std::string>(key)];
    if (nb::isinstance<nb::bool_>(value))
      entry = nb::cast<bool>(value);
    else if (nb::isinstance<nb::int_>(value))
      entry = nb::cast<std::int64_t>(value);
    else if (nb::isinstance<nb::str>(value))
      entry = nb::cast<std::string>(value);
    else if (nb::isinstance<nb::list>(value))
      entry =
          fl::parse_list(nb::cast<std::string>(nb::module_::import_("json").attr("dumps")(value)))
              .value();
    else
      entry = nb::cast<double>(value);
  }
  return made;
}

nb::dict dict_of(const fl::settings& values) {
  nb::dict made;
  for (const auto& [name, value] : values)
    if (const auto* text = std::get_if<std::string>(&value))
      made[lenient_text(name)] = lenient_text(*text);
    else
      made[lenient_text(name)] = std::visit([](const auto& each) { return nb::cast(each); }, value);
  return made;
}

nb::dict dict_of(const fl::metric_map& metrics, const fl::text_map& texts) {
  fl::settings all{metrics.begin(), metrics.end()};
  all.insert(texts.begin(), texts.end());
  return dict_of(all);
}

/// From `(tensors, num_examples, metrics, node)`.
fl::update update_from(nb::handle fields) {
  fl::update made{tensors_from(fields[0]),
                  nb::cast<std::int64_t>(fields[1]),
                  {},
                  nb::cast<std::string>(fields[3])};
  for (const auto& [name, value] : settings_from(fields[2]))
    if (const auto* text = std::get_if<std::string>(&value))
      made.texts[name] = *text;
    else
      made.metrics[name] = std::get<double>(value);
  return made;
}

/// `call(evaluate, model, context)` gives an update and the state. Use it with the GIL.
fl::app_functions app_of(nb::handle call) {
  const auto ask = [call](bool evaluate, const fl::tensors& model, fl::context& facts) {
    const auto answer = call(evaluate, items_of(model, access::copy),
                             nb::make_tuple(facts.node, facts.round, dict_of(facts.config),
                                            dict_of(facts.parameters), facts.examples,
                                            items_of(facts.state, access::copy),
                                            items_of(facts.correction, access::copy)));
    facts.state = tensors_from(answer[1]);
    return update_from(answer[0]);
  };
  return {.train = [ask](const fl::tensors& model,
                         fl::context& facts) { return ask(false, model, facts); },
          .evaluate =
              [ask](const fl::tensors& model, fl::context& facts) {
                auto report = ask(true, model, facts);
                return fl::evaluation{report.num_examples, std::move(report.metrics),
                                      std::move(report.texts)};
              }};
}

/// Over a `roost.fl.strategies.Adapter`.
class python_strategy final : public fl::strategy {
public:
  explicit python_strategy(nb::handle adapter)
      : adapter_{shared(adapter)}, name_{nb::cast<std::string>(adapter.attr("name"))},
        uses_only_the_mean_{nb::cast<bool>(adapter.attr("uses_only_the_mean"))},
        updates_min_{nb::cast<std::uint32_t>(adapter.attr("updates_min"))} {}

  fl::tensors combine(const fl::tensors& model, std::vector<fl::update>& updates) override {
    return in_python([&] {
      nb::list listed;
      for (const auto& each : updates)
        listed.append(nb::make_tuple(items_of(each.model, access::view), each.num_examples,
                                     dict_of(each.metrics, each.texts), each.node));
      const auto answer = adapter_->attr("combine")(items_of(model, access::copy), listed,
                                                    items_of(state, access::copy));
      state = tensors_from(answer[1]);
      return tensors_from(answer[0]);
    });
  }

  void configure(fl::settings& config) const override {
    config = in_python([&] {
      return settings_from(
          adapter_->attr("configure")(dict_of(config), items_of(state, access::view)));
    });
  }

  [[nodiscard]] std::string name() const override { return name_; }
  [[nodiscard]] bool uses_only_the_mean() const override { return uses_only_the_mean_; }
  [[nodiscard]] std::uint32_t updates_min() const override { return updates_min_; }

private:
  shared_object adapter_;
  std::string name_;
  bool uses_only_the_mean_;
  std::uint32_t updates_min_;
};

struct native_strategy {
  std::shared_ptr<fl::strategy> method;
};

fl::link_options link_options_from(const nb::dict& given) {
  const auto take = [&]<class T>(const char* name, T& into) { into = nb::cast<T>(given[name]); };
  fl::link_options made{.model = tensors_from(given["model"]),
                        .deadline = seconds{nb::cast<double>(given["deadline"])},
                        .compression =
                            fl::parse_compression(nb::cast<std::string>(given["compression"])),
                        .config = settings_from(given["config"]),
                        .liveness = seconds{nb::cast<double>(given["liveness"])}};
  // The link's thread reads it later, when the caller may have changed its arrays.
  for (const auto& [name, unused] : made.model)
    made.model[name].edit_bytes();
  take("directory", made.directory);
  take("rounds", made.rounds);
  take("min_nodes", made.min_nodes);
  take("fraction_train", made.fraction_train);
  take("fraction_evaluate", made.fraction_evaluate);
  take("quorum", made.quorum);
  take("listen", made.listen);
  take("seed", made.seed);
  take("keep_checkpoints", made.keep_checkpoints);
  take("secure_aggregation", made.secure_aggregation);
  take("buffer_size", made.buffer_size);
  take("outlier_factor", made.outlier_factor);
  take("metric_rules", made.metric_rules);
  if (const nb::object privacy = given["privacy"]; !privacy.is_none())
    made.privacy = {nb::cast<double>(privacy.attr("clip")),
                    nb::cast<double>(privacy.attr("noise_multiplier")),
                    nb::cast<double>(privacy.attr("delta")),
                    nb::cast<std::optional<double>>(privacy.attr("max_epsilon")),
                    nb::cast<std::optional<double>>(privacy.attr("target_quantile")),
                    nb::cast<std::string>(privacy.attr("at")) == "node"};
  if (const auto call = shared(given["aggregate_metrics"]); !call->is_none())
    made.aggregate_metrics = [call](const std::vector<fl::node_result>& nodes) {
      return in_python(
          [&] { return nb::cast<fl::metric_map>((*call)(fl::to_json({.training = {nodes}}))); });
    };
  if (const nb::object method = given["strategy"]; nb::isinstance<native_strategy>(method))
    made.strategy = nb::cast<native_strategy&>(method).method;
  else if (!method.is_none())
    made.strategy = std::make_shared<python_strategy>(method);
  if (const auto call = shared(given["configure"]); !call->is_none())
    made.configure = [call](std::uint32_t round) {
      return in_python([&] { return settings_from((*call)(round)); });
    };
  if (const auto call = shared(given["evaluate"]); !call->is_none())
    made.evaluate = [call](std::uint32_t round, const fl::tensors& model) {
      return in_python(
          [&] { return nb::cast<fl::metric_map>((*call)(round, items_of(model, access::copy))); });
    };
  if (const auto call = shared(given["on_round"]); !call->is_none())
    made.on_round = [call](const fl::round_result& result) {
      in_python([&] { (*call)(fl::to_json(result)); });
    };
  return made;
}

/// Over a `roost.fl.apps.AppWorkers`.
fl::task_runner runner_of(nb::handle workers) {
  return [app_workers = shared(workers)](const std::string& input, const std::stop_token& cancel) {
    shared_object future;
    const any_future task{in_python([&] {
      future = shared(app_workers->attr("submit")(nb::bytes{input.data(), input.size()}));
      return state_of(*future);
    })};
    const std::stop_callback on_cancel{cancel, [&] { task.cancel(); }};
    const auto failure = task.error();
    return in_python([&] {
      if (failure.is<scheduler_lost>() || failure.is<host_lost>())
        app_workers->attr("lost")(*future);
      if (failure)
        throw error{failure};
      const auto answer = nb::cast<nb::bytes>(future->attr("result")());
      return std::string{answer.c_str(), answer.size()};
    });
  };
}

/// Its thread may need the GIL to start and to end.
class python_service {
public:
  template <class Start>
  explicit python_service(Start start) : thread_{without_gil(std::move(start))} {}
  python_service(const python_service&) = delete;
  python_service& operator=(const python_service&) = delete;
  ~python_service() {
    if (!thread_.inherited())
      without_gil([&] { thread_.get().reset(); });
  }

  service& get() { return *thread_.get(); }

  bool wait(nb::handle limit) {
    return wait_in_slices(deadline_from(limit), [&it = get()](deadline until) {
      return it.wait(until ? timeout{*until - std::chrono::steady_clock::now()} : timeout{});
    });
  }

private:
  process_bound<std::shared_ptr<service>> thread_;
};

void bind_strategies(nb::module_& module) {
  using parameter_map = std::map<std::string, double>;
  nb::class_<native_strategy>(module, "Strategy")
      .def("__init__",
           [](native_strategy* self, const std::string& name, const parameter_map& parameters,
              const std::vector<std::string>& buffers) {
             new (self) native_strategy{fl::make_strategy(name, parameters, buffers)};
           })
      .def_prop_ro("updates_min", [](native_strategy& self) { return self.method->updates_min(); })
      .def("aggregate",
           [](native_strategy& self, nb::handle model, nb::handle updates) {
             const auto before = tensors_from(model);
             std::vector<fl::update> all;
             for (const auto each : updates)
               all.push_back(update_from(each));
             return items_of(without_gil([&] { return self.method->aggregate(before, all); }),
                             access::copy);
           })
      .def("configure",
           [](native_strategy& self, nb::handle given) {
             auto config = settings_from(given);
             self.method->configure(config);
             return dict_of(config);
           })
      .def_prop_rw(
          "state", [](native_strategy& self) { return items_of(self.method->state, access::copy); },
          [](native_strategy& self, nb::handle items) {
            self.method->state = tensors_from(items);
          });
}

void bind_services(nb::module_& module) {
  nb::class_<python_service>(module, "Service")
      .def("wait", &python_service::wait, nb::arg().none())
      .def("request_stop", [](python_service& self) { self.get().request_stop(); })
      .def_prop_ro("addresses", [](python_service& self) { return self.get().addresses; })
      .def("finish", [](python_service& self) {
        self.wait(nb::none());
        self.get().finish();
        std::vector<std::string> history;
        for (const auto& each : self.get().result.history)
          history.push_back(fl::to_json(each));
        return nb::make_tuple(items_of(self.get().result.model, access::copy), history,
                              self.get().ending);
      });
  module.def("start_link", [](const nb::dict& given) {
    return new python_service{[options = link_options_from(given)]() mutable {
      return fl::detail::start_link(std::move(options));
    }};
  });
  module.def("start_node",
             [](const std::string& invitation, const std::string& directory, nb::handle parameters,
                const nb::dict& given, nb::handle app_workers) {
               const fl::node_settings chosen{
                   .invitation = invitation,
                   .directory = directory,
                   .parameters = settings_from(parameters),
                   .patience = seconds{nb::cast<double>(given["patience"])},
                   .run = runner_of(app_workers),
                   .share_errors = nb::cast<bool>(given["share_errors"]),
                   .require = {nb::cast<bool>(given["require_privacy"]),
                               nb::cast<bool>(given["require_secure_aggregation"]),
                               nb::cast<std::optional<double>>(given["max_epsilon"]),
                               nb::cast<double>(given["delta"])},
                   .key = nb::cast<std::string>(given["key"]),
                   .proxy = nb::cast<std::string>(given["proxy"])};
               return new python_service{[&] { return fl::detail::start_node(chosen); }};
             });
  module.def("start_simulation",
             [](const nb::dict& given, std::size_t count, const fl::partition& parts,
                nb::handle parameters, nb::handle app_workers) {
               auto options = link_options_from(given);
               const fl::simulation_options nodes{count, parts, settings_from(parameters)};
               const auto run = runner_of(app_workers);
               return new python_service{
                   [&] { return fl::detail::start_simulation(std::move(options), nodes, run); }};
             });
}

struct python_exchange {
  std::shared_ptr<fl::exchange> messages;
};

void bind_exchange(nb::module_& module) {
  nb::class_<python_exchange>(module, "Exchange")
      .def("__init__",
           [](python_exchange* self, const std::string& directory, const std::string& listen,
              double liveness, nb::handle config) {
             new (self) python_exchange{
                 std::make_shared<fl::exchange>(fl::link_options{.directory = directory,
                                                                 .rounds = 0,
                                                                 .config = settings_from(config),
                                                                 .listen = listen,
                                                                 .liveness = seconds{liveness}})};
           })
      .def("start",
           [](python_exchange& self) {
             return new python_service{[&] { return fl::detail::start_exchange(self.messages); }};
           })
      .def("send",
           [](python_exchange& self, nb::handle items, nb::handle recipients) {
             const auto contents = tensors_from(items);
             std::vector<std::pair<std::string, fl::settings>> to;
             for (const auto each : recipients)
               to.emplace_back(nb::cast<std::string>(each[0]), settings_from(each[1]));
             return without_gil([&] { return self.messages->send(contents, to); });
           })
      .def("receive",
           [](python_exchange& self, double limit) {
             nb::list replies;
             for (const auto& each :
                  without_gil([&] { return self.messages->receive(seconds{limit}); }))
               replies.append(nb::make_tuple(
                   each.id, items_of(each.contents, access::view),
                   lenient_text(each.failure ? fmt::format("{}: {}", each.failure.kind(),
                                                           each.failure.message())
                                             : "")));
             return replies;
           })
      .def("withdraw", [](python_exchange& self, std::uint32_t id) { self.messages->withdraw(id); })
      .def("connected", [](python_exchange& self) { return self.messages->connected(); })
      .def("finish", [](python_exchange& self) { self.messages->finish(); });
}

} // namespace

ROOST_BINDING(core) {
  auto module = core.def_submodule("fl");
  bind_strategies(module);
  bind_services(module);
  bind_exchange(module);
  module.def("await_next_task", &fl::detail::await_next_task,
             nb::call_guard<nb::gil_scoped_release>{});
  module.def("epsilon_after", &fl::epsilon_after);
  module.def("make_key", &fl::make_key);
  module.def("perform", [](nb::handle call, const nb::bytes& input) {
    const auto held = fl::perform(app_of(call), {input.c_str(), input.size()});
    return nb::bytes{held.data(), held.size()};
  });
  module.def("answer", [](nb::handle call, const std::string& folder) {
    fl::answer_in_folder(app_of(call), folder);
  });
  module.def("load",
             [](const std::string& file) { return items_of(fl::load(file), access::copy); });
  module.def("save", [](const std::string& file, nb::handle items) {
    fl::save(file, tensors_from(items));
  });
  module.def("in_link_callback", &fl::in_link_callback);
  module.def("invite", &fl::invite);
  module.def("revoke", &fl::revoke);
  module.def("status",
             [](const std::string& directory) { return fl::to_json(fl::status(directory)); });
  module.def("plot", [](const std::vector<std::string>& rounds) {
    std::vector<fl::round_result> history;
    history.reserve(rounds.size());
    for (const auto& each : rounds)
      history.push_back(fl::parse_round(each, "of a round"));
    return fl::plot(history);
  });
  module.def("iid_partition", &fl::iid_partition);
  module.def("dirichlet_partition", [](const std::vector<std::int64_t>& labels, std::size_t nodes,
                                       double alpha, std::uint64_t seed) {
    return fl::dirichlet_partition(labels, nodes, alpha, seed);
  });
}

} // namespace roost::python
