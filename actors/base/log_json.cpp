#include "actors/base/log_json.hpp"

#include <fmt/chrono.h>
#include <nlohmann/json.hpp>

#include <unistd.h>

namespace roost::log {

namespace {

std::string time_of_day() {
  using namespace std::chrono;
  const auto now = system_clock::now();
  return fmt::format("{:%FT%T}.{:03}Z", fmt::gmtime(system_clock::to_time_t(now)),
                     duration_cast<milliseconds>(now.time_since_epoch()).count() % 1000);
}

std::string_view take_word(std::string_view& text) {
  const auto word = text.substr(0, text.find(' '));
  text.remove_prefix(std::min(text.size(), word.size() + 1));
  return word;
}

} // namespace

std::string json_line(std::string_view level, std::string_view actor, std::string_view message) {
  nlohmann::ordered_json line;
  line["time"] = time_of_day();
  line["level"] = level;
  line["pid"] = ::getpid();
  line["actor"] = actor;
  auto head = message.substr(0, message.find(": "));
  if (const auto event = take_word(head); event.find('.') != std::string_view::npos) {
    line["event"] = event;
    // A value may hold spaces, as a size does.
    for (std::string key; !head.empty();) {
      const auto word = take_word(head);
      if (const auto equals = word.find('='); equals != std::string_view::npos) {
        key = word.substr(0, equals);
        line["fields"][key] = word.substr(equals + 1);
      } else if (!key.empty()) {
        line["fields"][key].get_ref<std::string&>().append(" ").append(word);
      }
    }
  }
  line["message"] = message;
  return line.dump(-1, ' ', true, nlohmann::ordered_json::error_handler_t::replace);
}

} // namespace roost::log
