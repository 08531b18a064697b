// The only file that includes prometheus-cpp.

#include "actors/dashboard/metrics.hpp"

#include "actors/formats/json_writer.hpp"

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

#include <algorithm>

namespace roost::dashboard {

namespace {

/// The scheduler keeps the figures. A sheet only writes them down, for one scrape.
class sheet {
public:
  using labels = prometheus::Labels;

  /// Figures with the same name and labels add up.
  template <class Figure>
  void count(const char* name, const char* help, Figure figure, const labels& with = {}) {
    prometheus::BuildCounter().Name(name).Help(help).Register(registry_).Add(with).Increment(
        static_cast<double>(figure));
  }
  template <class Figure>
  void add(const char* name, const char* help, Figure figure, const labels& with = {}) {
    gauge(name, help, with).Increment(static_cast<double>(figure));
  }
  prometheus::Gauge& gauge(const char* name, const char* help, const labels& with) {
    return prometheus::BuildGauge().Name(name).Help(help).Register(registry_).Add(with);
  }
  prometheus::Registry& registry() { return registry_; }
  [[nodiscard]] std::string text() const {
    return prometheus::TextSerializer{}.Serialize(registry_.Collect());
  }

private:
  prometheus::Registry registry_;
};

/// Some parsers end a line at other control characters than the one that the format escapes.
std::string label_for(const std::string& text) {
  auto label = formats::as_utf8(text);
  std::ranges::replace_if(label, [](unsigned char c) { return c < ' ' || c == 0x7F; }, ' ');
  return label;
}

void add_function(sheet& to, const wire::function_seen& x, const std::string& name) {
  const sheet::labels function{{"function", name}};
  for (const auto& [state, count] :
       {std::pair{"running", x.running}, {"queued", x.queued}, {"waiting", x.waiting}})
    to.add("roost_tasks", "Unfinished tasks.", count, {{"function", name}, {"state", state}});
  to.count("roost_tasks_finished_total", "Tasks that gave a result.", x.finished, function);
  to.count("roost_tasks_failed_total", "Tasks that ended in an error.", x.failed, function);
  to.count("roost_memory_kills_total", "Runs that exceeded their memory budget.", x.memory_kills,
           function);
  auto& peak = to.gauge("roost_peak_memory_bytes", "The highest peak of any run.", function);
  peak.Set(std::max(peak.Value(), static_cast<double>(x.peak_bytes)));
}

void add_durations(sheet& to, const wire::progress& progress) {
  const std::vector<double> bounds{1e-4, 1e-3, 1e-2, 0.1, 1, 10, 100, 1000};
  std::vector<double> counts(progress.duration_counts.begin(), progress.duration_counts.end());
  counts.resize(bounds.size() + 1);
  double sum = 0;
  for (const auto& each : progress.functions)
    sum += static_cast<double>(each.duration_ns) / 1e9;
  prometheus::BuildHistogram()
      .Name("roost_run_duration_seconds")
      .Help("How long the runs of tasks took.")
      .Register(to.registry())
      .Add({}, bounds)
      .ObserveMultiple(counts, sum);
}

void add_host(sheet& to, const wire::host_status& x) {
  to.add("roost_slots", "Slots that the nannies offer.", x.offer.slots);
  to.add("roost_slots_busy", "Slots that are held.", x.busy_slots);
  to.add("roost_workers", "Worker processes.", x.load.workers);
  to.add("roost_worker_deaths", "Deaths of workers under the present nannies.",
         x.load.worker_deaths);
  to.add("roost_memory_offered_bytes", "Memory that the nannies offer.", x.offer.memory);
  to.add("roost_memory_reserved_bytes", "Memory reserved for tasks and actors.", x.reserved_memory);
  to.add("roost_memory_used_bytes", "Memory that workers use.", x.load.memory_used);
  to.add("roost_objects", "Copies of objects in the nannies' stores.", x.load.objects);
  for (const auto& [place, bytes] :
       {std::pair{"memory", x.load.resident_bytes}, {"disk", x.load.spilled_bytes}})
    to.add("roost_stored_bytes", "The size of those copies.", bytes, {{"place", place}});
}

} // namespace

std::string metrics(const wire::progress& progress, const wire::status& status) {
  sheet out;
  for (std::size_t index = 0; const auto& each : progress.functions)
    add_function(out, each, index++ < function_labels_max ? label_for(each.name) : "(others)");
  for (const auto& [kind, count] : progress.kinds)
    out.count("roost_errors_total", "Failures by kind of error.", count,
              {{"kind", label_for(kind)}});
  add_durations(out, progress);

  out.add("roost_nannies", "Nannies that are connected.", status.hosts.size());
  add_host(out, {}); // Without nannies the figures are 0, not absent.
  for (const auto& each : status.hosts)
    add_host(out, each);
  for (const auto& each : status.actors)
    if (!each.is_supervisor) {
      out.add("roost_actors", "Actors.", 1, {{"state", each.state}});
      out.add("roost_actor_restarts", "Restarts of the present actors.", each.restarts);
    }
  for (const auto& pool : status.pools) {
    const auto name = label_for(pool.name);
    out.add("roost_pool_paused", "1 while a pool has given up submitting.", pool.paused,
            {{"pool", name}});
    for (const auto& job : pool.jobs)
      out.add("roost_pool_jobs", "A pool's jobs, with the latest few that ended.", 1,
              {{"pool", name}, {"state", label_for(job.state)}});
  }
  return out.text();
}

std::string metrics(const fl::run_status& run) {
  sheet out;
  out.add("roost_fl_round", "The round that is under way.", run.round);
  out.add("roost_fl_rounds", "The rounds that are planned.", run.rounds);
  out.add("roost_fl_nodes_connected", "Nodes that are connected.",
          std::ranges::count(run.nodes, true, &fl::node_progress::connected));
  for (const auto& each : run.nodes)
    out.add("roost_fl_nodes", "Nodes that are invited.", 1, {{"stage", label_for(each.stage)}});
  return out.text();
}

} // namespace roost::dashboard
