// The file of --resume. One that is refused is left alone; any other takes a line and opens again.

#include "actors/os/files.hpp"
#include "apps/roost/parts/exit_status.hpp"
#include "apps/roost/parts/resume_file.hpp"
#include "tests/fuzz/harness.hpp"

namespace roost::fuzz {

std::vector<std::string> seeds() {
  return {R"({"index":0,"input":"a","ok":true})"
          "\n"
          R"({"index":1,"input":"?","input_base64":"6Q==","ok":false})"
          "\r\n"
          R"({"index":2,"input":null,"ok":true,"stdo)"};
}

void examine(std::string_view input) {
  const auto path = as_file(input);
  const std::string name{input.substr(0, 16)};
  try {
    cli::resume_file{path}.append({.input = name}, cli::output_store{""});
  } catch (const cli::usage_error&) {
    return require(os::read_file(path) == input);
  }
  require(cli::resume_file{path}.take_success(name));
}

} // namespace roost::fuzz
