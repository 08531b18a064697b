// The lines of --each. Each can be an argument, however the file was cut into pieces.

#include "apps/roost/input/line_splitter.hpp"
#include "apps/roost/text/exit_status.hpp"
#include "tests/fuzz/harness.hpp"

namespace roost::fuzz {
namespace {

using namespace std::literals;

std::vector<std::string> lines_of(std::string_view bytes, std::size_t piece_bytes) {
  std::vector<std::string> lines;
  cli::line_splitter splitter{"input"};
  try {
    while (!splitter.input_ended()) {
      if (bytes.empty())
        splitter.end_input();
      splitter.feed(bytes.substr(0, piece_bytes));
      bytes.remove_prefix(std::min(piece_bytes, bytes.size()));
      while (auto line = splitter.next()) {
        require(!line->empty() && line->find_first_of("\r\n\0"sv) == std::string::npos);
        lines.push_back(std::move(*line));
      }
    }
  } catch (const cli::usage_error& refusal) {
    lines.emplace_back(refusal.what());
  }
  return lines;
}

} // namespace

std::vector<std::string> seeds() {
  return {"one\ntwo\r\n\n three\r", "\xEF\xBB\xBFone\n", "\xFF\xFEo\0\n\0\x3D\xD8\x00\xDE"s,
          "\xFE\xFF\0o\0\r\x20\xAC"s};
}

void examine(std::string_view input) {
  require(lines_of(input, input.size()) == lines_of(input, 1 + input.size() % 5));
}

} // namespace roost::fuzz
