#include "actors/nanny/environments/interpreter.hpp"

#include <fmt/format.h>

#include <cstdlib>
#include <filesystem>
#include <sstream>
#include <unistd.h>

namespace roost::nanny {

namespace {

namespace fs = std::filesystem;

/// The script that starts a Python worker. Any version can run it as far as the version check.
constexpr const char* bootstrap = R"(import os, sys
wanted, here = sys.argv[1], "%d.%d" % sys.version_info[:2]
if here != wanted:
    sys.exit("the client runs Python %s, and %s on this host is Python %s; install Python %s with "
             "Roost here, and name it in the nanny's ROOST_PYTHON" % (wanted, sys.executable, here, wanted))
sys.path[:] = [entry for entry in sys.path if entry]
if sys.argv[2] not in sys.path and os.path.isdir(sys.argv[2] + "/roost"):
    sys.path.append(sys.argv[2])
if sys.argv[3:4] == ["build"]:
    from roost._environments.building import main
else:
    from roost._worker import main
main()
)";

std::string variable(const char* name) {
  const char* value = std::getenv(name); // NOLINT(concurrency-mt-unsafe)
  return value != nullptr ? value : "";
}

std::vector<fs::path> candidates(const wire::interpreter& wanted) {
  std::vector<fs::path> all{wanted.executable};
  std::error_code unknown;
  for (auto folder = fs::read_symlink("/proc/self/exe", unknown); folder.has_relative_path();) {
    folder = folder.parent_path();
    // A package lies in PREFIX/lib/pythonX.Y, and its interpreter is PREFIX/bin/pythonX.Y.
    if (folder.filename().string().starts_with("python3."))
      all.push_back(folder.parent_path().parent_path() / "bin" / folder.filename());
  }
  for (const auto& name : {"python" + wanted.version, std::string{"python3"}}) {
    std::istringstream folders{variable("PATH")};
    for (std::string folder; std::getline(folders, folder, ':');)
      all.push_back(fs::path{folder} / name);
  }
  return all;
}

std::string choose(const wire::interpreter& wanted) {
  if (auto named = variable("ROOST_PYTHON"); !named.empty())
    return named;
  for (const auto& each : candidates(wanted))
    if (each.is_absolute() && ::access(each.c_str(), X_OK) == 0)
      return each;
  throw error{environment_failed{
      {},
      fmt::format("this host has neither the client's {} nor another Python {}; install one with "
                  "Roost, and name it in the nanny's ROOST_PYTHON",
                  wanted.executable, wanted.version)}};
}

} // namespace

worker_program find_interpreter(const wire::interpreter& wanted) {
  const auto path = choose(wanted);
  return {path, {path, "-c", bootstrap, wanted.version, wanted.package_root}};
}

worker_program builder_command(worker_program python, const std::string& archive,
                               const std::string& cache) {
  python.arguments.insert(python.arguments.end(), {"build", archive, cache});
  return python;
}

worker_program worker_in(const built_environment& built, const wire::interpreter& wanted) {
  // A virtual environment has a link to Roost, and must not see the packages beside it.
  const auto root = built.is_virtual ? built.python : wanted.package_root;
  return {built.python, {built.python, "-c", bootstrap, wanted.version, root, "in", built.folder}};
}

} // namespace roost::nanny
