#include "apps/roost/output/task_result.hpp"

#include <fmt/format.h>

#include <type_traits>

namespace roost::cli {
namespace {

template <class Result, class Visitor>
void each_field(Result& x, Visitor& visit) {
  [&](auto&... field) {
    (visit(field), ...);
  }(x.index, x.input, x.out.head, x.out.blocks, x.out.bytes_in_blocks, x.err.head, x.err.blocks,
    x.err.bytes_in_blocks, x.attempts, x.seconds, x.peak_bytes, x.error_kind, x.error_message,
    x.error_json, x.row, x.skipped);
}

struct packer {
  std::string bytes;

  template <class T>
  void operator()(const T& x) {
    if constexpr (std::is_arithmetic_v<T>) {
      bytes.append(reinterpret_cast<const char*>(&x), sizeof x);
    } else {
      (*this)(x.size());
      bytes.append(reinterpret_cast<const char*>(x.data()), x.size() * sizeof x[0]);
    }
  }
  void operator()(const std::optional<std::string>& x) {
    (*this)(x.has_value());
    if (x)
      (*this)(*x);
  }
};

struct unpacker {
  std::string_view bytes;

  template <class T>
  void operator()(T& x) {
    if constexpr (std::is_arithmetic_v<T>) {
      bytes.remove_prefix(bytes.copy(reinterpret_cast<char*>(&x), sizeof x));
    } else {
      std::size_t size = 0;
      (*this)(size);
      x.resize(size);
      bytes.remove_prefix(bytes.copy(reinterpret_cast<char*>(x.data()), size * sizeof x[0]));
    }
  }
  void operator()(std::optional<std::string>& x) {
    bool present = false;
    (*this)(present);
    if (present)
      (*this)(x.emplace());
  }
};

} // namespace

void write_json_line(const task_result& result, const work& done, const output_store& outputs,
                     byte_sink line_sink) {
  formats::json_writer line{std::move(line_sink)};
  line.integer("index", result.index + result.skipped);
  if (result.input)
    line.text("input", *result.input);
  else
    line.null("input");
  if (!result.row.empty())
    line.raw("row", result.row);
  line.boolean("ok", result.ok());
  line.text("stdout", [&](const byte_sink& to) { outputs.read(result.out, to); });
  line.text("stderr", [&](const byte_sink& to) { outputs.read(result.err, to); });
  line.integer("attempts", result.attempts);
  line.raw("seconds", fmt::format("{:.6f}", result.seconds));
  line.integer("peak_bytes", result.peak_bytes);
  if (!result.ok())
    line.raw("error", result.error_json);
  done.write_to(line);
  line.finish("\n");
}

std::string pack(const task_result& result) {
  packer to;
  each_field(result, to);
  return std::move(to.bytes);
}

task_result unpack(std::string_view bytes) {
  task_result result;
  unpacker from{bytes};
  each_field(result, from);
  return result;
}

} // namespace roost::cli
