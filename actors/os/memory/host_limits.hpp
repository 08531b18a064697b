#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

/// What this process may use of its host. `root` is the folder that holds proc/, sys/ and dev/.
namespace roost::os {

/// The tightest of the RAM and the limits of our cgroup (v1 or v2) and of every cgroup above it.
std::uint64_t host_memory_bytes(const std::filesystem::path& root = "/");

/// The tighter of our CPU affinity and the cgroups' quota, rounded up; at least 1.
unsigned host_cpus(const std::filesystem::path& root = "/");

/// The names to hand to tasks in CUDA_VISIBLE_DEVICES: its entries if it is set, and otherwise an
/// index from 0 for each /dev/nvidiaN, as CUDA numbers them.
std::vector<std::string> host_gpus(const std::filesystem::path& root = "/");

} // namespace roost::os
