#include "apps/roost/output/work.hpp"

#include <algorithm>

namespace roost::cli {

std::string command_line_of(const std::vector<std::string>& words) {
  const auto is_plain = [](unsigned char x) {
    return std::isalnum(x) != 0 || std::string_view{"{}_-+=./:@%"}.find(x) != std::string::npos;
  };
  std::string line;
  for (const auto& word : words) {
    const char* quote = !word.empty() && std::ranges::all_of(word, is_plain) ? "" : "'";
    line.append(line.empty() ? "" : " ").append(quote);
    for (const char each : word)
      line += each == '\'' ? std::string_view{R"('\'')"} : std::string_view{&each, 1};
    line += quote;
  }
  return line;
}

void work::write_to(formats::json_writer& line) const {
  if (command.empty())
    return;
  line.text("command", command);
  line.text("directory", directory);
  if (gang_size > 0)
    line.integer("gang", gang_size);
  for (const auto& [word, meaning] : comma_words)
    if (meaning == commas)
      line.text("commas", word);
}

} // namespace roost::cli
