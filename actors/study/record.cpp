#include "actors/study/record.hpp"

#include "actors/study/json.hpp"
#include "actors/study/space.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <fcntl.h>
#include <sys/vfs.h>
#include <system_error>
#include <unistd.h>

namespace roost::study {
namespace {

constexpr std::uint64_t application_id = 0x52535459; // "RSTY"

constexpr const char* schema = R"(
  PRAGMA application_id = 0x52535459;
  PRAGMA user_version = 1;
  CREATE TABLE study (
    space TEXT NOT NULL, metric TEXT NOT NULL, direction TEXT NOT NULL,
    time_attribute TEXT NOT NULL, search TEXT NOT NULL, seed INTEGER,
    elapsed_seconds REAL NOT NULL DEFAULT 0, gave_up INTEGER NOT NULL DEFAULT 0);
  CREATE TABLE trials (
    number INTEGER PRIMARY KEY, params TEXT NOT NULL, outcome TEXT NOT NULL, value REAL,
    runs INTEGER NOT NULL, seconds REAL NOT NULL, peak_bytes INTEGER NOT NULL,
    ended_at REAL NOT NULL, checkpoint_at INTEGER, output TEXT NOT NULL, error BLOB NOT NULL,
    error_kind TEXT, error_message TEXT);
  CREATE TABLE reports (
    trial INTEGER, number INTEGER, time REAL NOT NULL, value REAL, fields TEXT NOT NULL,
    PRIMARY KEY (trial, number)) WITHOUT ROWID;
  CREATE TABLE marks (
    trial INTEGER, number INTEGER, time REAL NOT NULL, loss REAL NOT NULL,
    PRIMARY KEY (trial, number)) WITHOUT ROWID;
  CREATE TABLE checkpoints (trial INTEGER PRIMARY KEY, bytes BLOB NOT NULL);
)";

/// A record may lack any of these, and gets them when its study next runs.
constexpr const char* optional_tables = R"(
  CREATE TABLE IF NOT EXISTS results (trial INTEGER PRIMARY KEY, bytes BLOB NOT NULL);
  CREATE TABLE IF NOT EXISTS trial_details (
    trial INTEGER PRIMARY KEY, returned REAL, parent INTEGER, was_stopped INTEGER NOT NULL);
  CREATE TABLE IF NOT EXISTS other_objectives (metric TEXT NOT NULL, direction TEXT NOT NULL);
)";

sql_value whole(std::uint64_t number) {
  return static_cast<std::int64_t>(number);
}

sql_value whole_or_null(std::optional<std::uint64_t> number) {
  return number ? whole(*number) : sql_value{};
}

std::string_view direction_name(direction way) {
  return way == direction::min ? "min" : "max";
}

std::string search_of(const study_options& options) {
  if (const auto& plan = options.scheduler; plan.kind == scheduler_kind::pbt)
    return fmt::format("PBT of {} with an interval of {} up to {}", plan.population, plan.interval,
                       plan.max_time);
  if (options.searcher)
    return "custom";
  return options.search == search_kind::grid ? "grid" : "random";
}

std::optional<std::uint64_t> seed_of(const study_options& options) {
  return search_of(options) == "random" ? std::optional{options.seed} : std::nullopt;
}

error unusable(const std::string& path, int code) {
  return invalid_request{{},
                         fmt::format("cannot open the study's record '{}': {}", path,
                                     std::generic_category().message(code))};
}

/// Locks a byte that SQLite does not, in a way that ends with the process however it dies.
os::descriptor lock(const std::string& path) {
  if (path.empty())
    return {};
  os::descriptor file{::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666)};
  if (!file)
    throw unusable(path, errno);
  struct flock first_byte{};
  first_byte.l_type = F_WRLCK;
  first_byte.l_len = 1;
  if (::fcntl(file.get(), F_OFD_SETLK, &first_byte) != 0 && (errno == EAGAIN || errno == EACCES))
    throw error{invalid_request{
        {}, fmt::format("the study in '{}' is already running; wait for it, or stop it", path)}};
  return file;
}

/// A write-ahead log needs memory that all readers share, which other hosts do not.
bool is_shared_between_hosts(const os::descriptor& file) {
  // NFS, SMB, CIFS, Lustre, GPFS, BeeGFS, Ceph, FUSE, 9P and AFS.
  constexpr std::array<std::uint32_t, 10> kinds{0x6969,     0xFE534D42, 0xFF534D42, 0x0BD00BD0,
                                                0x47504653, 0x19830326, 0x00C36400, 0x65735546,
                                                0x01021997, 0x5346414F};
  struct statfs where{};
  return ::fstatfs(file.get(), &where) == 0 &&
         std::ranges::count(kinds, static_cast<std::uint32_t>(where.f_type)) > 0;
}

std::uint64_t first_number(database& file, const char* sql) {
  auto found = file.query(sql);
  return found.next() ? found.count(0) : 0;
}

bool has_table(database& file, std::string_view name) {
  return file.query("SELECT 1 FROM sqlite_master WHERE name = ?", {name}).next();
}

std::optional<std::string> read_blob(database& file, const char* sql, std::uint64_t trial) {
  auto row = file.query(sql, {whole(trial)});
  return row.next() ? std::optional<std::string>{row.bytes(0)} : std::nullopt;
}

constexpr const char* select_checkpoint = "SELECT bytes FROM checkpoints WHERE trial = ?";

void read_kept(database& file, const trial_state& trial, trial_record& to) {
  if (to.outcome == trial_outcome::completed && trial.checkpoint_at)
    to.checkpoint = read_blob(file, select_checkpoint, to.number);
  if (to.outcome == trial_outcome::completed && trial.result_bytes)
    to.result = read_blob(file, "SELECT bytes FROM results WHERE trial = ?", to.number);
}

/// False for an empty file.
bool holds_a_study(database& file, const std::string& path) {
  if (first_number(file, "SELECT count(*) FROM sqlite_master") == 0)
    return false;
  if (first_number(file, "PRAGMA application_id") != application_id)
    file.fail("it is some other program's database");
  if (const auto version = first_number(file, "PRAGMA user_version");
      version != record::format_version)
    throw error{version_mismatch{{},
                                 fmt::format("format {}", record::format_version),
                                 fmt::format("format {}", version),
                                 fmt::format("the study's record '{}'", path)}};
  return true;
}

trial_outcome outcome_named(std::string_view name) {
  using enum trial_outcome;
  for (const auto each : {unfinished, completed, pruned, diverged, failed})
    if (name == name_of(each))
      return each;
  throw std::runtime_error{fmt::format("'{}' is no outcome", name)};
}

std::vector<trial_state> read_trials(database& file, const std::string& metric) {
  std::vector<trial_state> trials;
  for (auto row = file.query("SELECT number, params, outcome, value, runs, seconds, peak_bytes, "
                             "ended_at, checkpoint_at, output, error FROM trials ORDER BY number");
       row.next();) {
    auto& [trial, marks, checkpoint_at, result_bytes] = trials.emplace_back();
    trial = {.number = row.count(0),
             .params = params_from_json(row.bytes(1)),
             .outcome = outcome_named(row.bytes(2)),
             .value = row.real(3),
             .error = row.bytes(10).empty() ? error{} : decode_error(row.bytes(10)),
             .runs = static_cast<std::uint32_t>(row.count(4)),
             .duration = seconds{row.real(5).value_or(0)},
             .peak_bytes = row.count(6),
             .ended_at = seconds{row.real(7).value_or(0)},
             .output = std::string{row.bytes(9)}};
    if (row.real(8))
      checkpoint_at = row.count(8);
    if (trial.outcome == trial_outcome::completed && !trial.value)
      throw std::runtime_error{fmt::format("trial {} is completed without a value", trial.number)};
    for (auto each = file.query("SELECT time, fields FROM reports WHERE trial = ? ORDER BY number",
                                {whole(trial.number)});
         each.next();) {
      auto fields = report_from_json(each.bytes(1));
      const auto* value = fields.find(metric);
      const auto number = value != nullptr ? value->number() : std::nullopt;
      trial.reports.push_back({each.real(0).value_or(0), number, std::move(fields)});
    }
    for (auto each = file.query("SELECT time, loss FROM marks WHERE trial = ? ORDER BY number",
                                {whole(trial.number)});
         each.next();)
      marks.push_back({each.real(0).value_or(0), each.real(1).value_or(0)});
  }
  return trials;
}

void read_optional_tables(database& file, stored_study& study) {
  if (!has_table(file, "results"))
    return;
  for (auto row = file.query("SELECT metric, direction FROM other_objectives ORDER BY rowid");
       row.next();)
    study.head.other_objectives.push_back(
        {std::string{row.bytes(0)}, row.bytes(1) == "max" ? direction::max : direction::min});
  for (auto& trial : study.trials) {
    auto& it = trial.record;
    if (auto row =
            file.query("SELECT length(bytes) FROM results WHERE trial = ?", {whole(it.number)});
        row.next())
      trial.result_bytes = row.count(0);
    if (auto row =
            file.query("SELECT returned, parent, was_stopped FROM trial_details WHERE trial = ?",
                       {whole(it.number)});
        row.next()) {
      it.returned = row.real(0);
      it.parent = row.real(1) ? std::optional{row.count(1)} : std::nullopt;
      it.was_stopped = row.count(2) != 0;
    }
    for (const auto& each : it.outcome == trial_outcome::completed ? study.head.other_objectives
                                                                   : std::vector<objective>{}) {
      const auto* value = last_reported(it, each.metric);
      if (value == nullptr || !value->number())
        throw std::runtime_error{
            fmt::format("trial {} is completed without '{}'", it.number, each.metric)};
      it.other_values.push_back(value->number().value_or(0));
    }
  }
}

std::string described(const std::vector<objective>& others) {
  std::string text;
  for (const auto& each : others)
    text += fmt::format("{}{} {}", text.empty() ? "" : ", ", direction_name(each.direction),
                        each.metric);
  return text;
}

stored_study read(database& file) try {
  auto row = file.query("SELECT space, metric, direction, time_attribute, elapsed_seconds, search, "
                        "seed, gave_up FROM study");
  if (!row.next())
    throw std::runtime_error{"its table 'study' is empty"};
  const std::string metric{row.bytes(1)};
  stored_study study{.head = {.space = space_from_json(row.bytes(0)),
                              .metric = metric,
                              .direction = row.bytes(2) == "max" ? direction::max : direction::min,
                              .time_attribute = std::string{row.bytes(3)},
                              .elapsed = seconds{row.real(4).value_or(0)}},
                     .search = std::string{row.bytes(5)},
                     .seed = row.real(6) ? std::optional{row.count(6)} : std::nullopt,
                     .gave_up = row.count(7) != 0,
                     .trials = read_trials(file, metric)};
  read_optional_tables(file, study);
  return study;
} catch (const std::runtime_error& damage) {
  file.fail(fmt::format("it is damaged: {}", damage.what()));
}

std::vector<std::string> differences(const stored_study& before, const study_options& now) {
  auto found = changes(before.head.space, space_from_json(to_json(now.space)));
  const auto compare = [&](const char* what, std::string_view was, std::string_view is) {
    if (was != is)
      found.push_back(fmt::format("{} was '{}' and is '{}'", what, was, is));
  };
  compare("the metric", before.head.metric, now.metric);
  compare("the direction", direction_name(before.head.direction), direction_name(now.direction));
  compare("the time attribute", before.head.time_attribute, now.time_attribute);
  compare("the list of further metrics", described(before.head.other_objectives),
          described(now.other_objectives));
  // These two number their trials by a plan of their own.
  const auto is_planned = [](const std::string& search) {
    return search == "grid" || search.starts_with("PBT");
  };
  if (is_planned(before.search) || is_planned(search_of(now)))
    compare("the search", before.search, search_of(now));
  else if (before.seed && seed_of(now))
    compare("the seed", std::to_string(*before.seed), std::to_string(now.seed));
  return found;
}

/// Empty if none is on record. Only the record of a study file has the table.
std::string read_command(database& file) {
  if (!has_table(file, "command"))
    return {};
  auto row = file.query("SELECT line FROM command");
  return row.next() ? std::string{row.bytes(0)} : "";
}

/// A record without any result comes from a false start, such as a misspelt metric.
bool is_worth_keeping(const stored_study& study) {
  return std::ranges::any_of(study.trials, [&](const trial_state& each) {
    const auto outcome = each.record.outcome;
    return !each.marks.empty() || each.checkpoint_at ||
           (outcome != trial_outcome::unfinished && !study.gave_up);
  });
}

} // namespace

stored_study read_record(const std::string& path) {
  if (::access(path.c_str(), R_OK) != 0)
    throw unusable(path, errno);
  database file{path};
  file.run("BEGIN");
  if (!holds_a_study(file, path))
    file.fail("it is empty");
  auto study = read(file);
  for (auto& each : study.trials)
    read_kept(file, each, each.record);
  return study;
}

record::record(const study_options& options, const study_command& command)
    : lock_{lock(options.file)}, file_{options.file} {
  const bool resumes = holds_a_study(file_, options.file);
  if (resumes)
    earlier = read(file_);
  const auto changed = resumes ? differences(earlier, options) : std::vector<std::string>{};
  if (!changed.empty() && is_worth_keeping(earlier)) {
    std::string list;
    for (const auto& each : changed)
      list.append(list.empty() ? "" : "; ").append(each);
    throw error{invalid_request{
        {},
        fmt::format("the study has changed since its trials in '{}' ran: {}. Change it back to "
                    "resume it, or give it another record to start anew",
                    options.file, list)}};
  }
  const auto before = command.line.empty() ? "" : read_command(file_);
  if (!before.empty() && before != command.line && !command.may_have_changed &&
      is_worth_keeping(earlier))
    throw error{invalid_request{
        {},
        fmt::format("the trials in '{}' ran `{}`, and the command is `{}`. Give the study another "
                    "record to start anew, or add --allow-changed-command if they still count",
                    options.file, before, command.line)}};
  if (lock_ && !is_shared_between_hosts(lock_))
    file_.run_script("PRAGMA journal_mode = WAL");
  file_.run_script("PRAGMA synchronous = FULL");
  if (resumes && changed.empty()) {
    if (!has_table(file_, "results")) {
      begin();
      file_.run_script(optional_tables);
    }
    if (before != command.line)
      write_command(command.line);
    if (in_transaction_)
      commit(earlier.head.elapsed, earlier.gave_up);
    return;
  }
  begin();
  file_.run_script(resumes ? "DELETE FROM study; DELETE FROM trials; DELETE FROM reports" : schema);
  file_.run_script(optional_tables);
  file_.run_script("DELETE FROM results; DELETE FROM trial_details; DELETE FROM other_objectives");
  for (const auto& each : options.other_objectives)
    file_.run("INSERT INTO other_objectives VALUES (?, ?)",
              {each.metric, direction_name(each.direction)});
  if (!command.line.empty())
    write_command(command.line);
  file_.run("INSERT INTO study (space, metric, direction, time_attribute, search, seed) "
            "VALUES (?, ?, ?, ?, ?, ?)",
            {to_json(options.space), options.metric, direction_name(options.direction),
             options.time_attribute, search_of(options), whole_or_null(seed_of(options))});
  commit(seconds{0}, false);
  earlier = read(file_);
}

record::~record() {
  if (in_transaction_)
    file_.attempt("ROLLBACK");
  // At rest it is one plain file, which can be read where nothing can be written.
  file_.attempt("PRAGMA journal_mode = DELETE");
}

void record::begin() {
  if (!in_transaction_)
    file_.run("BEGIN IMMEDIATE");
  in_transaction_ = true;
}

void record::write_command(const std::string& line) {
  begin();
  file_.run_script("CREATE TABLE IF NOT EXISTS command (line TEXT NOT NULL); DELETE FROM command");
  file_.run("INSERT INTO command VALUES (?)", {line});
}

void record::write(const trial_state& trial, change since) {
  begin();
  const auto& it = trial.record;
  const auto number = whole(it.number);
  file_.run("REPLACE INTO trials VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, nullif(?, ''), "
            "nullif(?, ''))",
            {number, to_json(it.params), name_of(it.outcome), it.value, whole(it.runs),
             it.duration.count(), whole(it.peak_bytes), it.ended_at.count(),
             whole_or_null(trial.checkpoint_at), it.output, blob{encode_error(it.error)},
             it.error ? it.error.kind() : "", it.error ? it.error.message() : ""});
  file_.run("DELETE FROM reports WHERE trial = ? AND number >= ?",
            {number, whole(since.first_report)});
  for (auto index = since.first_report; index < it.reports.size(); ++index) {
    const auto& [time, value, fields] = it.reports[index];
    file_.run("INSERT INTO reports VALUES (?, ?, ?, ?, ?)",
              {number, whole(index), time, value, to_json(fields)});
  }
  file_.run("DELETE FROM marks WHERE trial = ? AND number >= ?", {number, whole(since.first_mark)});
  for (auto index = since.first_mark; index < trial.marks.size(); ++index)
    file_.run("INSERT INTO marks VALUES (?, ?, ?, ?)",
              {number, whole(index), trial.marks[index].time, trial.marks[index].loss});
  if (!trial.checkpoint_at)
    file_.run("DELETE FROM checkpoints WHERE trial = ?", {number});
  if (since.may_lose_result && !trial.result_bytes)
    file_.run("DELETE FROM results WHERE trial = ?", {number});
  if (it.returned || it.parent || it.was_stopped)
    file_.run("REPLACE INTO trial_details VALUES (?, ?, ?, ?)",
              {number, it.returned, whole_or_null(it.parent), whole(it.was_stopped ? 1 : 0)});
}

void record::write_checkpoint(std::uint64_t number, std::string_view bytes) {
  begin();
  file_.run("REPLACE INTO checkpoints VALUES (?, ?)", {whole(number), blob{bytes}});
}

std::optional<std::string> record::read_checkpoint(std::uint64_t number) {
  return read_blob(file_, select_checkpoint, number);
}

void record::copy_checkpoint(std::uint64_t to, std::uint64_t from) {
  begin();
  file_.run("REPLACE INTO checkpoints SELECT ?, bytes FROM checkpoints WHERE trial = ?",
            {whole(to), whole(from)});
}

void record::write_result(std::uint64_t number, std::string_view bytes) {
  begin();
  file_.run("REPLACE INTO results VALUES (?, ?)", {whole(number), blob{bytes}});
}

void record::add_kept(const trial_state& trial, trial_record& to) {
  read_kept(file_, trial, to);
}

void record::commit(seconds elapsed, bool gave_up) {
  begin();
  file_.run("UPDATE study SET elapsed_seconds = ?, gave_up = ?",
            {elapsed.count(), whole(gave_up ? 1 : 0)});
  file_.run("COMMIT");
  in_transaction_ = false;
}

} // namespace roost::study
