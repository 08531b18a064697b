#pragma once

#include <roost/study_plan.hpp>

namespace roost::study {

/// A report of the metric, turned so that lower is better.
struct mark {
  double time = 0;
  double loss = 0;
};

/// A trial's marks. Their times rise, and all is finite.
using curve = std::vector<mark>;

/// Decides which trials go on. This one lets them all, as FIFO does.
class pruner {
public:
  virtual ~pruner() = default;
  /// The curve has grown by one mark. Returns whether its trial goes on.
  virtual bool advance(const curve& /*marks*/) { return true; }
  /// Its trial has failed or diverged, so no other is measured against it.
  virtual void withdraw(const curve& /*marks*/) {}
  virtual void complete(const curve& /*marks*/) {}
};

std::unique_ptr<pruner> make_pruner(const trial_scheduler& plan);

} // namespace roost::study
