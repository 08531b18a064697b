#include "actors/study/search.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>

namespace roost::study {
namespace {

using shape = dimension::shape;

/// SplitMix64's step. The standard distributions differ between libraries, and a seed must not.
std::uint64_t mix(std::uint64_t x) {
  x += 0x9E3779B97F4A7C15;
  x = (x ^ x >> 30U) * 0xBF58476D1CE4E5B9;
  x = (x ^ x >> 27U) * 0x94D049BB133111EB;
  return x ^ x >> 31U;
}

/// A long double holds every 64-bit integer, and the distance between any two doubles.
long double bound(const dimension& range, std::size_t which) {
  const auto& value = range.values[which];
  const auto* whole = std::get_if<std::int64_t>(&value.held);
  return whole != nullptr ? static_cast<long double>(*whole) : *value.number();
}

/// The value at that share of the way through the range, widened by `margin` at both ends.
scalar at(const dimension& range, long double share, long double margin = 0) {
  const auto low = bound(range, 0) - margin;
  const auto high = bound(range, 1) + margin;
  const auto exact =
      range.spacing == scale::log ? low * std::pow(high / low, share) : low + (high - low) * share;
  if (range.kind == shape::real)
    return static_cast<double>(std::clamp(exact, low, high));
  return static_cast<std::int64_t>(std::clamp(std::round(exact), bound(range, 0), bound(range, 1)));
}

scalar draw(const dimension& range, std::uint64_t bits) {
  const auto share = std::ldexp(static_cast<long double>(bits), -64);
  if (range.kind == shape::real)
    return at(range, share);
  // The margin gives the two ends as wide a stretch as the integers between them.
  return range.kind == shape::integer ? at(range, share, 0.5L)
                                      : range.values[bits % range.values.size()];
}

/// Makes a grid's 0.30000000000000004 and 1e-18 the 0.3 and 0 that its author meant.
scalar tidy(const scalar& value, const dimension& range) {
  const auto* real = std::get_if<double>(&value.held);
  if (real == nullptr)
    return value;
  if (range.spacing == scale::linear && std::abs(*real) < -1e-14L * bound(range, 0))
    return 0.0;
  const auto digits = fmt::format("{:.14g}", *real);
  double rounded = *real;
  std::from_chars(digits.data(), digits.data() + digits.size(), rounded);
  return rounded >= bound(range, 0) && rounded <= bound(range, 1) ? rounded : *real;
}

std::vector<scalar> grid_points(const dimension& range) {
  if (range.kind == shape::choice || range.kind == shape::constant)
    return range.values;
  std::vector<scalar> points;
  if (range.points == 0) {
    for (auto each = bound(range, 0); each <= bound(range, 1); ++each) // NOLINT(cert-flp30-c)
      points.emplace_back(static_cast<std::int64_t>(each));
    return points;
  }
  points.push_back(at(range, 0));
  for (std::int64_t i = 1; i < range.points; ++i) {
    const auto exact = at(range, static_cast<long double>(i) / (range.points - 1));
    if (const auto point = i + 1 < range.points ? tidy(exact, range) : exact;
        point != points.back())
      points.push_back(point);
  }
  return points;
}

std::uint64_t bits_for(std::uint64_t seed, std::uint64_t number, std::string_view name) {
  auto bits = mix(mix(seed) ^ number);
  for (const char letter : name)
    bits = mix(bits ^ static_cast<unsigned char>(letter));
  return bits;
}

/// A step up or down: by a fifth on a log scale, and else by a tenth of the range.
scalar nudged(const dimension& range, const scalar& value, bool is_up) {
  const long double now = value.number().value_or(0);
  auto next = range.spacing == scale::log
                  ? now * (is_up ? 1.25L : 0.8L)
                  : now + (bound(range, 1) - bound(range, 0)) / (is_up ? 10 : -10);
  if (range.kind == shape::integer)
    next = is_up ? std::ceil(next) : std::floor(next);
  next = std::clamp(next, bound(range, 0), bound(range, 1));
  return range.kind == shape::real ? scalar{static_cast<double>(next)}
                                   : scalar{static_cast<std::int64_t>(next)};
}

class random_search final : public searcher {
public:
  explicit random_search(const study_options& options)
      : space_{options.space}, seed_{options.seed} {}

  std::optional<named_values> ask(std::uint64_t number) override {
    named_values params;
    for (const auto& [name, range] : space_)
      params.items.emplace_back(name, draw(range, bits_for(seed_, number, name)));
    return params;
  }
  void tell(const trial_record& /*trial*/) override {}

private:
  search_space space_;
  std::uint64_t seed_;
};

class grid_search final : public searcher {
public:
  explicit grid_search(const search_space& space) {
    for (const auto& [name, range] : space)
      axes_.push_back({name, grid_points(range)});
    // By name, so that reordering the space leaves each number its point.
    std::vector<axis*> fastest_first;
    fastest_first.reserve(axes_.size());
    for (auto& each : axes_)
      fastest_first.push_back(&each);
    std::ranges::sort(fastest_first, std::greater{}, &axis::name);
    for (auto* each : fastest_first) {
      each->stride = size_;
      if (__builtin_mul_overflow(size_, each->points.size(), &size_))
        size_ = std::numeric_limits<std::uint64_t>::max();
    }
  }

  std::optional<named_values> ask(std::uint64_t number) override {
    if (number >= size_)
      return std::nullopt;
    named_values params;
    for (const auto& [name, points, stride] : axes_)
      params.items.emplace_back(name, points[number / stride % points.size()]);
    return params;
  }
  void tell(const trial_record& /*trial*/) override {}
  [[nodiscard]] std::uint64_t size() const { return size_; }

private:
  struct axis {
    std::string name{};
    std::vector<scalar> points{};
    std::uint64_t stride = 1;
  };

  std::vector<axis> axes_;
  std::uint64_t size_ = 1;
};

} // namespace

std::shared_ptr<searcher> make_search(const study_options& options) {
  if (options.search == search_kind::grid)
    return std::make_shared<grid_search>(options.space);
  return std::make_shared<random_search>(options);
}

std::uint64_t random_bits(const study_options& options, std::uint64_t trial,
                          std::string_view purpose) {
  return mix(bits_for(options.seed, trial, purpose));
}

named_values completed_point(const study_options& options, std::uint64_t number) {
  auto point = options.starting_points.at(number);
  for (const auto& [name, range] : options.space)
    if (point.find(name) == nullptr)
      point.items.emplace_back(name, draw(range, bits_for(options.seed, number, name)));
  return point;
}

named_values perturbed(const study_options& options, std::uint64_t number,
                       const named_values& from) {
  named_values params;
  for (const auto& [name, range] : options.space) {
    const auto bits = random_bits(options, number, name);
    const auto* before = from.find(name);
    if (bits % 4 == 0 || before == nullptr)
      params.items.emplace_back(name, draw(range, bits_for(options.seed, number, name)));
    else if (range.kind == shape::real || range.kind == shape::integer)
      params.items.emplace_back(name, nudged(range, *before, (bits & 4U) != 0));
    else
      params.items.emplace_back(name, *before);
  }
  return params;
}

std::uint64_t generations_of(const trial_scheduler& plan) {
  return static_cast<std::uint64_t>(std::ceil(plan.max_time / plan.interval * (1 - 1e-12)));
}

std::optional<std::uint64_t> planned_trials(const study_options& options) {
  if (options.scheduler.kind == scheduler_kind::pbt)
    return generations_of(options.scheduler) *
           static_cast<std::uint64_t>(options.scheduler.population);
  const auto limit = options.trials > 0 ? std::optional{options.trials} : std::nullopt;
  if (options.searcher || options.search != search_kind::grid)
    return limit;
  const auto size = grid_search{options.space}.size();
  return std::min(size, limit.value_or(size));
}

} // namespace roost::study
