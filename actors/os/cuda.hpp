#pragma once

#include <string>

namespace roost::os {

/// Asks NVIDIA's driver about the kernels that this process has launched. A kernel runs after its
/// launch has returned. Once one has failed, so does every later use of the GPU by the process.
/// In a process that has not used a GPU, this finds nothing and starts nothing.
class cuda_kernels {
public:
  struct state {
    std::string failure{}; ///< In the driver's words; empty if none has failed.
    bool are_running = false;
  };

  cuda_kernels();

  /// Waits until they have all ended.
  [[nodiscard]] state await() const { return sees_gpus_ ? ask(true) : state{}; }
  [[nodiscard]] state poll() const { return sees_gpus_ ? ask(false) : state{}; }

private:
  static state ask(bool waits);

  bool sees_gpus_;
};

} // namespace roost::os
