#include "runtime/jobs/detached_job.hpp"

#include "messages/wire/limits.hpp"
#include "runtime/executors/job_requests.hpp"
#include "runtime/executors/recorded_command.hpp"
#include "runtime/tasks/client_parts.hpp"
#include "runtime/tasks/submission.hpp"

namespace roost {

namespace {

constexpr std::int64_t format_version = 3;
constexpr std::string_view version_field = "roost job";

/// The scheduler's limit on one client's unfinished tasks, and what it counts for each task.
constexpr std::uint64_t job_bytes_max = std::uint64_t{2} << 30;
constexpr std::size_t task_overhead_bytes = 528;

/// The margin keeps a page small enough to be inline, however its texts are padded.
constexpr std::size_t page_bytes_max = wire::inline_bytes_max - (4 << 10);
constexpr std::size_t entry_overhead_bytes = 160;
constexpr std::size_t branches_max = 1024;
constexpr std::size_t cancelled_ids_max = 1 << 16;

std::size_t entry_bytes(const job_input& input) {
  return entry_overhead_bytes + (input.text ? input.text->size() : 0) + input.row_json.size();
}

void refuse_above(std::uint64_t limit, std::uint64_t figure, const char* what) {
  if (figure > limit)
    throw error{limit_exceeded{{}, what, limit, figure}};
}

any_future put(client_session& session, const std::function<void(value_writer)>& write) {
  value_encoder value;
  write(value.root());
  return any_future{session.put(value)};
}

/// Waits for the object and hands its value to `read`.
void open(const any_future& object, const std::function<void(value_reader)>& read) {
  object.wait();
  const auto value = object.state()->session().open(object.state(), {});
  value_decoder decoder{value.bytes()};
  read(decoder.root());
}

void await_scheduler(client_session& session) {
  session.ask<wire::sync>(wire::sync{}, {});
}

} // namespace

std::vector<object_id> list_jobs(const client& cluster) {
  return ask_about_jobs(parts_of(cluster).session, wire::list_jobs{}).jobs;
}

job_builder::job_builder(job_description about, std::uint32_t gang_size_min)
    : gang_size_min_{gang_size_min}, about_{std::move(about)} {
  refuse_above(page_bytes_max, encode(about_).size(), "the size of a job's command in bytes");
}

void job_builder::add(const command& what, const task_options& options, job_input input) {
  auto spec = spec_for(recorded_command_function, options);
  spec.label = what.arguments.at(0).substr(0, 200);
  spec.is_command = true;
  spec.gang.size = gang_size_min_ > 0 ? gang_size_min_ : about_.gang_size;
  spec.gang.size_max = gang_size_min_ > 0 ? about_.gang_size : 0;
  auto arguments = encode(what);
  refuse_above(wire::inline_bytes_max, arguments.size(), "the size of a detached command in bytes");
  refuse_above(page_bytes_max, entry_bytes(input),
               "the size of a detached command's input in bytes");
  bytes_ += task_overhead_bytes + arguments.size();
  if (specs_.empty() || specs_.back() != spec)
    for (const auto& each : specs_.emplace_back(std::move(spec)).environment.variables)
      bytes_ += each.size();
  refuse_above(job_bytes_max, bytes_, "the size of a detached job's commands in bytes");
  tasks_.push_back({specs_.size() - 1, std::move(arguments), std::move(input)});
}

object_id job_builder::submit(const client& cluster) && {
  auto& session = parts_of(cluster).session;
  // Every task has this gate as an input, so none starts early. If the client leaves before it
  // gives the gate a value, they all fail.
  const auto gate = session.mint_id();
  session.send(wire::promise{gate});
  std::vector gates{gate};
  if (!awaited_.empty() && !tasks_.empty())
    gates.push_back(send_barrier(session));
  send_tasks(session, gates);
  const auto pages = put_pages(session);
  const auto root = put(session, [&](value_writer to) {
    const auto fields = to.record(4);
    fields.field(0, version_field).integer(format_version);
    fields.field(1, "tasks").unsigned_integer(tasks_.size());
    fields.field(2, "pages").reference(pages.id());
    write_value(fields.field(3, "description"), about_);
  });
  await_scheduler(session);
  session.send(wire::retain{root.id(), true});
  session.send(wire::put{.id = gate, .outcome = {.value = encode(true)}});
  await_scheduler(session);
  return root.id();
}

/// A task that does nothing but depend on all the awaited ones, so that each of this job's tasks
/// need only depend on it.
object_id job_builder::send_barrier(client_session& session) const {
  constexpr std::size_t inputs_max = 2'000'000;
  refuse_above(inputs_max, awaited_.size(), "the unfinished tasks that a job waits for");
  wire::submit batch{.spec =
                         spec_for(recorded_command_function, {.workers = specs_.front().workers}),
                     .detached = true};
  batch.spec.label = "the wait for earlier jobs";
  auto& call = batch.calls.emplace_back(wire::call{
      .id = session.mint_id(), .arguments = encode(command{.arguments = {"/bin/sh", "-c", ""}})});
  for (const auto& each : awaited_)
    call.inputs.push_back(each.id());
  const auto id = call.id;
  session.send(std::move(batch));
  return id;
}

void job_builder::send_tasks(client_session& session, const std::vector<object_id>& gates) {
  for (auto next = tasks_.begin(); next != tasks_.end();) {
    const auto spec = next->spec;
    wire::submit batch{.spec = specs_[spec], .detached = true};
    for (std::size_t bytes = 0;
         next != tasks_.end() && next->spec == spec && bytes < wire::message_bytes_target; ++next) {
      next->id = session.mint_id();
      batch.calls.push_back(
          {.id = next->id, .arguments = std::move(next->arguments), .inputs = gates});
      bytes += wire::weight(batch.calls.back());
    }
    session.send(std::move(batch));
  }
}

any_future job_builder::put_pages(client_session& session) const {
  std::vector<any_future> pages;
  for (std::size_t first = 0, end = 0; first < tasks_.size(); first = end) {
    std::size_t bytes = 0;
    while (end < tasks_.size() && bytes + entry_bytes(tasks_[end].input) <= page_bytes_max)
      bytes += entry_bytes(tasks_[end++].input);
    pages.push_back(put(session, [&](value_writer to) {
      const auto entries = to.list(end - first);
      for (auto i = first; i < end; ++i) {
        const auto entry = entries[i - first].tuple(4);
        entry[0].reference(tasks_[i].id);
        if (const auto& text = tasks_[i].input.text)
          entry[1].text(*text);
        entry[2].text(tasks_[i].input.row_json);
        entry[3].unsigned_integer(tasks_[i].input.number);
      }
    }));
  }
  while (pages.size() != 1) {
    const auto below = std::exchange(pages, {});
    for (std::size_t first = 0; first == 0 || first < below.size(); first += branches_max)
      pages.push_back(put(session, [&](value_writer to) {
        const auto count = std::min(branches_max, below.size() - first);
        const auto branches = to.list(count);
        for (std::size_t i = 0; i < count; ++i)
          branches[i].reference(below[first + i].id());
      }));
  }
  return pages.front();
}

job_reader::job_reader(const client& cluster, object_id job) : session_{parts_of(cluster).session} {
  root_ = any_future{session_.adopt(job)};
  await_scheduler(session_);
  const error absent = invalid_request{
      {},
      "this cluster has no job " + to_string(job) +
          "; a job ends with 'roost results --forget', or with a scheduler that has no --state"};
  if (!root_.done() || root_.error() || root_.state()->outcome().stored_bytes > 0)
    throw error{absent};
  open(root_, [&](value_reader from) {
    const auto version =
        from.kind() == value_kind::record ? from.record().find(version_field) : std::nullopt;
    if (!version)
      throw error{absent};
    if (version->integer() > format_version)
      throw error{version_mismatch{{},
                                   std::to_string(format_version) + " of the format of jobs",
                                   std::to_string(version->integer()),
                                   "the job"}};
    has_numbers_ = version->integer() >= 3;
    size_ = from.record().value(1).unsigned_integer();
    if (const auto about = from.record().find("description"))
      about_ = read_value<job_description>(*about);
    pages_.emplace_back(session_.adopt(from.record().value(2).reference()));
  });
}

void job_reader::read_page(const any_future& page) {
  std::vector<any_future> branches;
  open(page, [&](value_reader from) {
    const auto items = from.list();
    for (std::size_t i = 0; i < items.size(); ++i) {
      if (items[i].kind() == value_kind::reference) {
        branches.emplace_back(session_.adopt(items[i].reference()));
        continue;
      }
      const auto entry = items[i].tuple(has_numbers_ ? 4 : 3);
      ++entries_read_;
      entries_.push_back(
          {.input = {read_value<std::optional<std::string>>(entry[1]), std::string{entry[2].text()},
                     has_numbers_ ? entry[3].unsigned_integer() : entries_read_},
           .task = any_future{session_.adopt(entry[0].reference())}});
    }
  });
  pages_.insert(pages_.end(), branches.rbegin(), branches.rend());
  await_scheduler(session_);
}

std::optional<job_entry> job_reader::next() {
  while (entries_.empty() && !pages_.empty()) {
    const auto page = std::move(pages_.back());
    pages_.pop_back();
    read_page(page);
  }
  if (entries_.empty())
    return std::nullopt;
  auto entry = std::move(entries_.front());
  entries_.pop_front();
  return entry;
}

job_tally job_reader::count_rest() {
  job_tally found;
  while (const auto entry = next()) {
    if (!entry->task.done())
      found.unfinished.push_back(entry->task.id());
    else if (const auto failure = entry->task.error(); failure.is<scheduler_lost>())
      throw error{failure};
    else
      ++(failure ? found.failed : found.succeeded);
  }
  return found;
}

void job_reader::cancel(const std::vector<task_id>& tasks) const {
  // The last first, so that stopping one does not start the next.
  for (auto next = tasks.rbegin(); next != tasks.rend();) {
    const auto first = std::exchange(
        next, next + std::min<std::ptrdiff_t>(cancelled_ids_max, tasks.rend() - next));
    session_.send(wire::cancel{{first, next}});
  }
  await_scheduler(session_);
}

void job_reader::forget() const {
  session_.send(wire::retain{root_.id(), false});
  await_scheduler(session_);
}

} // namespace roost
