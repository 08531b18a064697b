#pragma once

#include "actors/federation/storage/disk.hpp"

namespace roost::fl {

using metadata = std::map<std::string, std::string>;

struct tensor_file {
  tensors contents{};
  metadata notes{};
};

/// Reads a safetensors file, which the arrays then map. Throws `invalid_request` with the fault if
/// it is not one, and `version_mismatch` if a later Roost wrote it.
tensor_file read_tensors(const path& file);
/// Writes a safetensors file. The same tensors and notes always give the same bytes.
file_identity write_tensors(const path& file, const tensors& contents, metadata notes = {});

} // namespace roost::fl
