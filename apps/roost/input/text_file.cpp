#include "apps/roost/input/text_file.hpp"

#include "actors/os/descriptor.hpp"
#include "apps/roost/input/line_splitter.hpp"
#include "apps/roost/text/exit_status.hpp"
#include "apps/roost/text/text.hpp"

#include <fmt/format.h>

#include <cerrno>
#include <fcntl.h>
#include <unistd.h>

namespace roost::cli {

text_file read_text_file(const std::string& path) {
  constexpr std::size_t bytes_max = 256 << 20;
  text_file file{.name = path == "-" ? "standard input" : "'" + printable(path) + "'"};
  const auto refusal = [&](std::string_view why) {
    return usage_error{fmt::format("cannot read {}: {}", file.name, why)};
  };
  const os::descriptor input{path == "-" ? ::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                         : ::open(path.c_str(), O_RDONLY | O_CLOEXEC)};
  if (!input)
    throw refusal(system_reason(errno));
  line_splitter lines{file.name, line_splitter::blank_lines::keep};
  std::string buffer(64 << 10, '\0');
  while (!lines.input_ended()) {
    const auto size = TEMP_FAILURE_RETRY(::read(input.get(), buffer.data(), buffer.size()));
    if (size < 0)
      throw refusal(system_reason(errno));
    const std::string_view piece{buffer.data(), static_cast<std::size_t>(size)};
    if (file.text.empty() && (piece.starts_with("PK\3\4") || piece.starts_with("\xD0\xCF\x11\xE0")))
      throw refusal("it is a workbook or an archive; save it as plain text, such as CSV");
    if (piece.empty())
      lines.end_input();
    lines.feed(piece);
    while (const auto line = lines.next())
      file.text.append(*line).append("\n");
    if (file.text.size() > bytes_max)
      throw refusal(fmt::format("it is larger than {} MiB", bytes_max >> 20));
  }
  return file;
}

} // namespace roost::cli
