#include "actors/federation/storage/deltas.hpp"

#include "actors/federation/errors.hpp"
#include "actors/federation/numbers.hpp"

#include <cmath>

namespace roost::fl {

namespace {

constexpr std::size_t run_elements = 256;
constexpr std::size_t whole_vector_elements_max = 4096;
static_assert(block_elements % run_elements == 0);

std::size_t runs_in(std::size_t elements) {
  return (elements + run_elements - 1) / run_elements;
}

bool stays_whole(const array& values) {
  return !is_real(values.type()) ||
         (values.shape().size() <= 1 && values.size() <= whole_vector_elements_max);
}

/// Adds the decoded differences to `base`. The node does this too, so that its residual is exactly
/// what the link will lack.
void apply(std::span<double> base, std::span<const double> codes, const float* scales, dtype type) {
  for (std::size_t i = 0; i < base.size(); ++i)
    base[i] += codes[i] * scales[i / run_elements];
  round_to(type, base);
}

/// Turns differences into codes of at most 127.
void quantise(std::span<double> values, float* scales, dtype code) {
  for (std::size_t first = 0; first < values.size(); first += run_elements) {
    const auto run = values.subspan(first, std::min(run_elements, values.size() - first));
    double largest = 0;
    for (const auto each : run)
      largest = std::max(largest, std::abs(each));
    const double scale = scales[first / run_elements] = static_cast<float>(largest / 127);
    for (auto& each : run)
      each = scale > 0 ? std::clamp(each / scale, -127.0, 127.0) : 0;
  }
  round_to(code, values);
}

} // namespace

compression parse_compression(std::string_view name) {
  if (name == "none")
    return compression::none;
  if (name == "float16")
    return compression::float16;
  if (name == "int8")
    return compression::int8;
  refuse("there is no compression '{}'; there are none, float16 and int8", name);
}

tensors compress(const tensors& model, const tensors& trained, compression how, tensors& residual) {
  const auto code = how == compression::int8 ? dtype::int8 : dtype::float16;
  tensors parts;
  for (const auto& entry : model) {
    const auto& name = entry.first;
    const auto& before = entry.second;
    if (stays_whole(before) || element_bytes(code) == element_bytes(before.type())) {
      parts["whole/" + name] = trained.at(name);
      continue;
    }
    auto& left_out = residual[name];
    if (left_out.shape() != before.shape())
      left_out = array{dtype::float32, before.shape()};
    array deltas{code, before.shape()};
    array scales{dtype::float32, {runs_in(before.size())}};
    for_each_block(before.size(), [&](std::size_t first, std::size_t count) {
      std::vector<double> base(count);
      std::vector<double> target(count);
      std::vector<double> codes(count);
      read_block(before, first, base);
      read_block(trained.at(name), first, target);
      auto* owed = left_out.edit<float>().data() + first;
      for (std::size_t i = 0; i < count; ++i) {
        target[i] += owed[i];
        codes[i] = target[i] - base[i];
      }
      auto* factors = scales.edit<float>().data() + first / run_elements;
      quantise(codes, factors, code);
      write_block(deltas, first, codes);
      apply(base, codes, factors, before.type());
      for (std::size_t i = 0; i < count; ++i) {
        const auto missed = static_cast<float>(target[i] - base[i]);
        owed[i] = std::isfinite(missed) ? missed : 0;
      }
    });
    parts["delta/" + name] = std::move(deltas);
    parts["scale/" + name] = std::move(scales);
  }
  return parts;
}

tensors expand(const tensors& model, const tensors& parts) {
  tensors made;
  for (const auto& entry : model) {
    const auto& name = entry.first;
    const auto& before = entry.second;
    if (parts.contains("whole/" + name)) {
      made[name] = parts.at("whole/" + name);
      continue;
    }
    if (!parts.contains("delta/" + name) || !parts.contains("scale/" + name))
      refuse("the tensor '{}' is missing", name);
    const auto& deltas = parts.at("delta/" + name);
    const auto& scales = parts.at("scale/" + name);
    if (!is_real(before.type()) || deltas.shape() != before.shape() ||
        scales.type() != dtype::float32 || scales.size() != runs_in(before.size()))
      refuse("the differences of the tensor '{}' do not have its shape", name);
    auto& after = made[name] = array{before.type(), before.shape()};
    for_each_block(before.size(), [&](std::size_t first, std::size_t count) {
      std::vector<double> base(count);
      std::vector<double> codes(count);
      read_block(before, first, base);
      read_block(deltas, first, codes);
      apply(base, codes, scales.values<float>().data() + first / run_elements, before.type());
      write_block(after, first, base);
    });
  }
  return made;
}

} // namespace roost::fl
