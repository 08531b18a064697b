// What a pool's nannies run under: a container, a wrapper command or another Python.

#include "runtime/config/pool_checks.hpp"

#include <algorithm>
#include <filesystem>
#include <iomanip>
#include <sstream>

namespace roost {

namespace {

namespace fs = std::filesystem;
using pool::request;
using pool::words;

/// Splits at spaces, but not inside quotes.
words words_of(const std::string& text) {
  words all;
  std::istringstream line{text};
  for (std::string word; (line >> std::ws).peek() != EOF; all.push_back(word))
    line >> std::quoted(word, line.peek() == '\'' ? '\'' : '"');
  return all;
}

/// The folders that the nanny needs in its container, at the same paths.
words folders_for(const request& wanted) {
  words all;
  if (wanted.system != nullptr)
    all.push_back(fs::path{wanted.cluster_file}.parent_path());
  if (!wanted.local_directory.empty())
    all.push_back(wanted.local_directory);
  return all;
}

/// Apptainer shares the home folder, the working directory and the network by itself.
words apptainer(const request& wanted) {
  words line{"apptainer", "exec"};
  if (wanted.gpus > 0U)
    line.emplace_back("--nv");
  for (const auto& each : folders_for(wanted))
    line.insert(line.end(), {"--bind", each});
  return line;
}

words podman(const request& wanted) {
  words line{"podman",     "run",        "--rm",       "--interactive", "--network=host",
             "--uts=host", "--ipc=host", "--env-host", "--entrypoint=", "--workdir=$PWD"};
  if (wanted.gpus > 0U)
    line.emplace_back("--device=nvidia.com/gpu=all");
  auto folders = folders_for(wanted);
  folders.insert(folders.end(), {"$HOME", "$PWD"});
  for (const auto& each : folders)
    line.push_back(std::string{"--volume="}.append(each).append(":").append(each));
  return line;
}

} // namespace

void add_wrapper(const pool_options& given, request& into) {
  const auto require = [&](bool holds, const char* key, const char* otherwise) {
    if (!holds)
      throw config_fault{into.name, key, otherwise};
  };
  const auto& runtime = given.container_runtime;
  into.is_contained = !given.container.empty();
  require(into.is_contained || (runtime.empty() && given.container_options.empty()), "container",
          "name the image");
  require(!into.is_contained || given.kind != "kubernetes", "container",
          "a pod is a container already; set `image`");
  require(runtime.empty() || runtime == "apptainer" || runtime == "podman", "container_runtime",
          "give apptainer or podman; any other goes into `wrapper`");
  require(!given.container.starts_with('-'), "container", "an image's name cannot begin with '-'");
  into.wrapper = given.wrapper;
  if (into.is_contained) {
    for (const auto& each : folders_for(into))
      require(each.find_first_of(":,") == std::string::npos, "container",
              "the cluster file's folder and `local_directory` cannot hold ':' or ','");
    for (const auto& part : {runtime == "podman" ? podman(into) : apptainer(into),
                             given.container_options, words{given.container}})
      into.wrapper.insert(into.wrapper.end(), part.begin(), part.end());
  }
  if (given.python.empty())
    return;
  // A path may hold spaces.
  std::error_code absent;
  auto python = fs::exists(given.python, absent) ? words{given.python} : words_of(given.python);
  require(!python.empty() && !python.back().starts_with('-'), "python",
          "it must end with the interpreter; set that one's options by PYTHON* variables");
  into.python = python.back();
  into.wrapper.insert(into.wrapper.end(), python.begin(), python.end() - 1);
}

} // namespace roost
