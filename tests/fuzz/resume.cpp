// The file of --resume. One that is refused is left alone; any other takes a line and opens again.

#include "actors/os/files.hpp"
#include "apps/roost/input/resume_file.hpp"
#include "apps/roost/text/exit_status.hpp"
#include "tests/fuzz/harness.hpp"

namespace roost::fuzz {

std::vector<std::string> seeds() {
  return {R"({"index":0,"input":"a","row":{"a":"a"},"ok":true,"command":"fit {}","directory":"/"})"
          "\n"
          R"({"index":1,"input":"?","input_base64":"6Q==","ok":false})"
          "\r\n"
          R"({"index":2,"input":null,"ok":true,"stdo)"};
}

void examine(std::string_view input) {
  const auto path = as_file(input);
  const std::string name{input.substr(0, 16)};
  const cli::work work{"fit {}", "/"};
  try {
    cli::resume_file{path, work}.append({.input = name}, cli::output_store{""});
  } catch (const cli::usage_error&) {
    return require(os::read_file(path) == input);
  }
  cli::resume_file again{path, work};
  require(again.take_success(name));
  try {
    again.require_same_work(R"({"a":"1"})");
  } catch (const cli::usage_error&) {
    require(input.find("true") != std::string_view::npos); // Only a success can stand in the way.
  }
}

} // namespace roost::fuzz
