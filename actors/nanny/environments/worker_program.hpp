#pragma once

#include <string>
#include <vector>

namespace roost::nanny {

/// The command that starts a worker of some environment on this host.
struct worker_program {
  std::string path{};
  std::vector<std::string> arguments{};
  std::string library_directory{}; ///< Searched for libraries before the system's, if set.
};

} // namespace roost::nanny
