#include "actors/pool/backends/batch_system.hpp"

#include <algorithm>
#include <charconv>
#include <sstream>

namespace roost::pool {

const batch_system& slurm();
const batch_system& lsf();

const std::map<std::string, const batch_system*>& batch_systems() {
  static const std::map<std::string, const batch_system*> all{{"slurm", &slurm()}, {"lsf", &lsf()}};
  return all;
}

namespace {

std::string_view trimmed(std::string_view text, std::string_view of = " \t\r\n") {
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(of)));
  return text.substr(0, text.find_last_not_of(of) + 1);
}

} // namespace

std::string command_result::complaint() const {
  constexpr std::size_t bytes_max = 1000;
  auto text = ending;
  for (const std::string_view printed : {trimmed(err), trimmed(out)})
    if (!printed.empty())
      text.append(": ").append(
          printed.substr(printed.size() - std::min(printed.size(), bytes_max)));
  std::ranges::replace(text, '\n', ' ');
  return text;
}

words split(std::string_view text, char separator) {
  words pieces;
  for (std::size_t end = 0; end != std::string_view::npos; text.remove_prefix(end + 1)) {
    end = text.find(separator);
    pieces.emplace_back(trimmed(text.substr(0, end)));
  }
  return pieces;
}

std::optional<std::uint32_t> whole_number(std::string_view text) {
  std::uint32_t number = 0;
  const auto [end, fault] = std::from_chars(text.begin(), text.end(), number);
  return fault == std::errc{} && end == text.end() ? std::optional{number} : std::nullopt;
}

words values_of(const words& directives, const words& spellings) {
  words values;
  for (const auto& directive : directives) {
    std::istringstream text{directive};
    for (std::string word; text >> word;)
      for (const auto& name : spellings) {
        std::string value;
        if (word == name)
          text >> value;
        else if (word.starts_with(name + '='))
          value = word.substr(name.size() + 1);
        else if (name.size() == 2 && word.starts_with(name))
          value = word.substr(2);
        else
          continue;
        values.emplace_back(trimmed(value, "\"'"));
      }
  }
  return values;
}

std::uint64_t mebibytes_for(std::uint64_t bytes) {
  constexpr std::uint64_t mebibyte = 1 << 20;
  return bytes / mebibyte + (bytes % mebibyte != 0 ? 1 : 0);
}

} // namespace roost::pool
