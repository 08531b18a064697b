#include "actors/nanny/workers/worker_variables.hpp"

#include "actors/os/process.hpp"
#include "actors/worker/executor.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace roost::nanny {

namespace {

constexpr std::string_view gpu_variable = "CUDA_VISIBLE_DEVICES";
/// Without these, each library starts a thread for every core of the host.
constexpr std::array thread_count_variables{
    "OMP_NUM_THREADS",    "MKL_NUM_THREADS",        "OPENBLAS_NUM_THREADS",
    "BLIS_NUM_THREADS",   "NUMBA_NUM_THREADS",      "NUMEXPR_NUM_THREADS",
    "POLARS_MAX_THREADS", "RAYON_NUM_THREADS",      "OPENCV_FOR_THREADS_NUM",
    "JULIA_NUM_THREADS",  "TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS"};

} // namespace

std::vector<std::string> variables_for(const char* role, const worker_program& program,
                                       const worker_kind& kind, bool has_gpus) {
  auto all = os::current_environment();
  std::vector<std::string_view> fixed;
  for (const std::string_view each : kind.environment.variables) {
    const auto& name = fixed.emplace_back(each.substr(0, each.find('=')));
    os::set_variable(all, name, each.substr(std::min(name.size() + 1, each.size())), true);
  }
  if (has_gpus) {
    fixed.push_back(gpu_variable);
    // Otherwise JAX and TensorFlow take most of a GPU at their start, whatever the task's share.
    os::set_variable(all, "XLA_PYTHON_CLIENT_PREALLOCATE", "false", false);
    os::set_variable(all, "TF_FORCE_GPU_ALLOW_GROWTH", "true", false);
  }
  os::set_variable(all, role_variable, role, true);
  for (const auto* name : thread_count_variables)
    os::set_variable(all, name, std::to_string(kind.cpus), false);
  if (!kind.environment.python.version.empty()) {
    // Tasks that partition data by the hash of a string must all compute the same hash.
    os::set_variable(all, "PYTHONHASHSEED", "1", false);
    // The worker keeps these when it follows its client's variables.
    os::set_variable(all, "ROOST_FIXED_VARIABLES", fmt::format("{}", fmt::join(fixed, ",")), true);
  }
  if (!program.library_directory.empty()) {
    constexpr std::string_view prefix = "LD_LIBRARY_PATH=";
    auto folders = program.library_directory;
    for (const auto& each : all)
      if (each.starts_with(prefix))
        folders += ':' + each.substr(prefix.size());
    os::set_variable(all, "LD_LIBRARY_PATH", folders, true);
  }
  return all;
}

std::vector<std::string> gpu_variables(const worker_kind& kind, bool has_gpus) {
  if (!has_gpus)
    return {};
  return {fmt::format("{}={}", gpu_variable, fmt::join(kind.gpus, ","))};
}

} // namespace roost::nanny
