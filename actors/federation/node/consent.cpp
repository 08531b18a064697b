#include "actors/federation/node/consent.hpp"

#include "actors/federation/privacy/accountant.hpp"
#include "actors/federation/tasks.hpp"

#include <fmt/format.h>

#include <cmath>

namespace roost::fl {

namespace {

bool has_noise(const wire::fl_privacy& privacy) {
  return privacy.clip > 0 && privacy.noise_multiplier > 0 &&
         std::isnormal(privacy.clip * privacy.noise_multiplier);
}

} // namespace

void check(const requirements& wanted) {
  check(differential_privacy{1, 1, wanted.delta, wanted.max_epsilon});
}

double precision_of(const wire::fl_work& work) {
  const auto& privacy = work.privacy;
  return has_update(work.task) && privacy.at_node && has_noise(privacy)
             ? 1 / (privacy.noise_multiplier * privacy.noise_multiplier)
             : 0;
}

std::string objection_to(const wire::fl_work& work, const requirements& wanted, double precision) {
  // An app's own messages are neither masked nor given noise.
  if (wanted.secure_aggregation && (!work.secure || work.task.is_message))
    return "its owner requires secure aggregation";
  if ((wanted.privacy || wanted.max_epsilon) && (!has_noise(work.privacy) || work.task.is_message))
    return "its owner requires differential privacy";
  if (!wanted.max_epsilon)
    return {};
  if (!work.privacy.at_node)
    return "its owner bounds epsilon, and so requires that the noise is added at the node";
  const auto epsilon =
      precision > 0 ? epsilon_of(gaussian_curve(1 / std::sqrt(precision), 1), wanted.delta) : 0;
  if (epsilon > *wanted.max_epsilon && has_update(work.task))
    return fmt::format("round {} would take its epsilon to {:.4g}, and its owner allows {}",
                       work.task.round, epsilon, *wanted.max_epsilon);
  return {};
}

} // namespace roost::fl
