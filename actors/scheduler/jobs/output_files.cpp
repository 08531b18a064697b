#include "actors/scheduler/jobs/output_files.hpp"

#include "actors/os/files.hpp"

#include <roost/error.hpp>
#include <roost/units.hpp>

#include <fmt/format.h>

#include <fstream>
#include <sys/stat.h>
#include <unistd.h>

namespace roost::scheduler {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t read_bytes = 256 << 10;
constexpr std::uint64_t reserve_bytes_max = std::uint64_t{1} << 30;
/// The extension of the file that says why an attempt's output is incomplete.
constexpr const char* failure_extension = "failed";

const char* extension_of(bool is_stderr) {
  return is_stderr ? "err" : "out";
}

std::uint64_t size_of(const fs::path& file) {
  return fs::exists(file) ? fs::file_size(file) : 0;
}

void check_room(const fs::path& folder) {
  const auto disk = fs::space(folder);
  // Some file systems report no size at all, and so keep no reserve.
  if (const auto reserve = std::min<std::uint64_t>(reserve_bytes_max, disk.capacity / 20);
      disk.available < reserve)
    throw std::runtime_error{fmt::format("less than {} of its disk is free", format_size(reserve))};
}

} // namespace

fs::path output_files::folder_of(std::uint64_t origin) const {
  return directory_ / fmt::format("job-{:x}", origin);
}

fs::path output_files::file_of(const command_run& run, const char* extension) const {
  return folder_of(run.task.origin) /
         fmt::format("{}-{}-{}.{}", run.task.number, run.attempt, run.rank, extension);
}

error output_files::failure_of(const command_run& run) const {
  const auto reason = os::read_file(file_of(run, failure_extension));
  return reason ? error{storage_failed{{}, *reason}} : error{};
}

error output_files::note_failure(const command_run& run, const std::string& reason) const {
  const auto text = fmt::format("the scheduler cannot keep this command's output in {}: {}; make "
                                "room there, as with 'roost results JOB --forget'",
                                directory_.string(), reason);
  std::ofstream{file_of(run, failure_extension)} << text;
  return storage_failed{{}, text};
}

error output_files::write(const command_run& run, const wire::write_output& piece) const try {
  if (auto earlier = failure_of(run))
    return earlier;
  const auto name = file_of(run, extension_of(piece.is_stderr));
  if (piece.offset == 0) {
    // What commands print is as private as the journal. Opening the file reports any fault here.
    ::mkdir(directory_.c_str(), 0700);
    ::mkdir(name.parent_path().c_str(), 0700);
    if (run.attempt > 1)
      end({run.task, run.attempt - 1, run.rank}, false);
  } else if (size_of(name) < piece.offset) {
    throw std::runtime_error{"its start is missing"};
  }
  if (piece.bytes.empty())
    return {};
  const auto file = os::open_file(name, O_WRONLY | O_CREAT | (piece.offset == 0 ? O_TRUNC : 0));
  check_room(name.parent_path());
  os::write_at(file.get(), piece.offset, std::as_bytes(std::span{piece.bytes}));
  return {};
} catch (const std::runtime_error& failure) {
  return note_failure(run, failure.what());
}

void output_files::end(const command_run& run, bool keep) const {
  const auto streams = {file_of(run, extension_of(false)), file_of(run, extension_of(true))};
  if (!keep) {
    for (const auto& name : streams)
      ::unlink(name.c_str());
    ::unlink(file_of(run, failure_extension).c_str());
  } else if (durable_) {
    std::vector<fs::path> names{streams};
    names.insert(names.end(), {folder_of(run.task.origin), directory_});
    for (const auto& name : names)
      if (const os::descriptor file{::open(name.c_str(), O_RDONLY | O_CLOEXEC)};
          file && ::fsync(file.get()) != 0 && errno != EINVAL)
        note_failure(run, std::generic_category().message(errno));
  }
}

wire::job_reply output_files::read(const wire::read_output& wanted) const try {
  const command_run run{wanted.task, wanted.attempt, wanted.rank};
  const auto name = file_of(run, extension_of(wanted.is_stderr));
  const auto size = size_of(name);
  const auto left = size - std::min(size, wanted.offset);
  wire::job_reply reply{.has_more = left > read_bytes};
  reply.bytes.resize(std::min(left, read_bytes));
  if (left > 0)
    os::read_at(os::open_file(name, O_RDONLY).get(), wanted.offset,
                std::as_writable_bytes(std::span{reply.bytes}));
  if (!reply.has_more)
    reply.error = failure_of(run);
  return reply;
} catch (const std::runtime_error& failure) {
  return {.error = storage_failed{
              {}, fmt::format("the scheduler cannot read the output: {}", failure.what())}};
}

void output_files::remove_job(std::uint64_t origin) const {
  fs::remove_all(folder_of(origin));
}

void output_files::remove_jobs_except(const std::set<std::uint64_t>& origins) const {
  std::set<fs::path> unwanted;
  std::error_code absent;
  for (const auto& each : fs::directory_iterator{directory_, absent})
    if (each.path().filename().string().starts_with("job-"))
      unwanted.insert(each.path());
  for (const auto origin : origins)
    unwanted.erase(folder_of(origin));
  for (const auto& each : unwanted)
    fs::remove_all(each);
  ::rmdir(directory_.c_str());
}

} // namespace roost::scheduler
