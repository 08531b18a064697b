#include "apps/roost/input/resume_file.hpp"

#include "actors/formats/json_writer.hpp"
#include "actors/os/files.hpp"
#include "apps/roost/text/exit_status.hpp"
#include "apps/roost/text/text.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

namespace roost::cli {
namespace {

using json = nlohmann::ordered_json; // The order of a row's columns counts.

constexpr std::size_t read_bytes = 1 << 20;
constexpr std::string_view line_start = R"({"index":)";
constexpr std::array work_fields{"command", "command_base64", "directory", "directory_base64",
                                 "gang",    "commas",         "columns"};
constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

/// What tells one input from another; nothing if this is not the line of a task.
std::optional<std::string> key_of(const json& line) {
  const auto input = line.find("input");
  if (input == line.end() || !(input->is_null() || input->is_string()))
    return std::nullopt;
  const auto exact = line.find("input_base64");
  if (exact != line.end() && exact->is_string())
    return 'b' + exact->get<std::string>();
  return input->is_null() ? "" : 't' + input->get<std::string>();
}

/// The fields of a task's line that say what was done with its input.
json work_in(const json& line) {
  auto found = json::object();
  for (const auto* field : work_fields)
    if (line.contains(field))
      found[field] = line[field];
  if (const auto row = line.find("row"); row != line.end() && row->is_object()) {
    auto& columns = found["columns"] = json::array();
    for (const auto& cell : row->items())
      columns.push_back(cell.key());
  }
  return found;
}

/// Whether the line is valid but cut short. A power cut can leave zeros in place of its end.
bool is_torn(std::string_view line) {
  line = line.substr(0, line.find_last_not_of('\0') + 1);
  if (line.find('\0') != std::string_view::npos ||
      !(line.starts_with(line_start) || line_start.starts_with(line)))
    return false;
  try {
    return json::parse(line).contains("ok"); // Only its newline is missing.
  } catch (const json::parse_error& fault) {
    return fault.byte > line.size();
  } catch (const json::exception&) {
    return false;
  }
}

bool is_same_file(const struct stat& file, int other) {
  struct stat status{};
  return ::fstat(other, &status) == 0 && status.st_dev == file.st_dev &&
         status.st_ino == file.st_ino;
}

} // namespace

resume_file::resume_file(const std::string& path, work wanted)
    : name_{"'" + printable(path) + "'"}, work_{std::move(wanted)},
      file_{path == "-" ? -1 : ::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666)} {
  struct stat status{};
  if (path != "-" && (!file_ || ::fstat(file_.get(), &status) != 0))
    throw usage_error{fmt::format("--resume: cannot open {}: {}", name_, system_reason(errno))};
  if (!S_ISREG(status.st_mode))
    throw usage_error{fmt::format("--resume: {} is not a regular file", name_)};
  if (is_same_file(status, STDOUT_FILENO) || is_same_file(status, STDERR_FILENO))
    throw usage_error{fmt::format("--resume writes {} itself; send the output elsewhere", name_)};
  // Where the file system has no locks, going on is better than refusing.
  if (::flock(file_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
    throw usage_error{fmt::format("--resume: another 'roost run' is using {}", name_)};
  size_ = static_cast<std::uint64_t>(status.st_size);
  try {
    read_lines();
  } catch (const std::system_error& failure) {
    throw usage_error{fmt::format("--resume: cannot use {}: {}", name_, failure.code().message())};
  }
}

resume_file::~resume_file() {
  ::fdatasync(file_.get());
}

void resume_file::read_lines() {
  const auto refuse = [&] {
    throw usage_error{fmt::format(
        "--resume: line {} of {} is not a line that --json prints, in UTF-8; mend or remove the "
        "line, or name another file. Nothing was run.",
        line_number_, name_)};
  };
  std::string line;
  std::string piece;
  for (std::uint64_t offset = 0; offset < size_; offset += piece.size()) {
    piece.resize(std::min<std::uint64_t>(read_bytes, size_ - offset));
    os::read_at(file_.get(), offset, std::as_writable_bytes(std::span{piece}));
    std::string_view rest = piece;
    for (auto end = rest.find('\n'); end != std::string_view::npos; end = rest.find('\n')) {
      if (!read_line(line.append(rest.substr(0, end))))
        refuse();
      rest.remove_prefix(end + 1);
      line.clear();
      ++line_number_;
    }
    line += rest;
  }
  if (line.empty())
    return;
  if (read_line(line))
    return write("\n");
  // Zeros alone could be anybody's file.
  if (!is_torn(line) || (line_number_ == 1 && line.front() == '\0'))
    refuse();
  size_ -= line.size();
  if (::ftruncate(file_.get(), static_cast<off_t>(size_)) != 0)
    throw std::system_error{errno, std::generic_category()};
}

bool resume_file::read_line(std::string_view line) {
  if (line.starts_with(byte_order_mark))
    line.remove_prefix(byte_order_mark.size());
  if (line.find_first_not_of(" \t\r") == std::string_view::npos)
    return true;
  // The parser would take a NUL for the end.
  if (line.find('\0') != std::string_view::npos)
    return false;
  const auto task = json::parse(line, nullptr, false);
  const auto key = key_of(task);
  const auto ok = task.find("ok");
  if (!key || ok == task.end() || !ok->is_boolean())
    return false;
  if (ok->get<bool>()) {
    ++successes_[*key];
    first_lines_.try_emplace(work_in(task).dump(), line_number_);
  }
  return true;
}

void resume_file::require_same_work(const std::string& row_json) const {
  const auto text = formats::json_object([&](formats::json_writer& line) {
    work_.write_to(line);
    if (!row_json.empty())
      line.raw("row", row_json);
  });
  const auto wanted = work_in(json::parse(text));
  const auto shown = [](const json& x) {
    return x.is_null()
               ? "none"
               : '`' + printable(x.is_string() ? x.get<std::string>() : x.dump(), 600) + '`';
  };
  for (const auto& [saved, number] : first_lines_) {
    const auto earlier = json::parse(saved);
    for (const std::string field : work_fields) {
      const auto was = earlier.value(field, json{});
      const auto is = wanted.value(field, json{});
      // Rows' columns can be compared even where a line names no command.
      const bool is_known =
          field == "columns" ? !was.is_null() && !is.is_null() : earlier.contains("command");
      if (is_known && was != is)
        throw usage_error{fmt::format(
            "--resume: line {} of {} is a success with the {} {}, and this run has {}. Name "
            "another file to start anew, or add --allow-changed-command if the file's successes "
            "still count. Nothing was run.",
            number, name_, field, shown(was), shown(is))};
    }
  }
}

bool resume_file::take_success(const std::optional<std::string>& input) {
  if (successes_.empty())
    return false;
  const auto text = formats::json_object([&](formats::json_writer& line) {
    if (input)
      line.text("input", *input);
    else
      line.null("input");
  });
  const auto found = successes_.find(key_of(json::parse(text)).value_or(""));
  if (found == successes_.end())
    return false;
  if (--found->second == 0)
    successes_.erase(found);
  return true;
}

void resume_file::append(const task_result& result, const output_store& outputs) {
  try {
    write_json_line(result, work_, outputs, [this](std::string_view bytes) { write(bytes); });
  } catch (const std::system_error& failure) {
    throw spool_error{fmt::format("--resume: cannot write {}: {}; make room and run the same "
                                  "command again, which goes on from the tasks that it holds",
                                  name_, failure.code().message())};
  }
}

void resume_file::write(std::string_view bytes) {
  os::write_at(file_.get(), size_, std::as_bytes(std::span{bytes}));
  size_ += bytes.size();
}

} // namespace roost::cli
