find_path(TOMLPLUSPLUS_DIRECTORY toml++/toml.h REQUIRED)
find_path(NLOHMANN_JSON_DIRECTORY nlohmann/json.hpp REQUIRED)

roost_library(cli_input USES cli_output study)
target_include_directories(roost_cli_input SYSTEM PRIVATE "${TOMLPLUSPLUS_DIRECTORY}"
  "${NLOHMANN_JSON_DIRECTORY}")
# A file is parsed once, and optimising toml++ takes longer than compiling all the rest.
set_source_files_properties(toml_parser.cpp PROPERTIES COMPILE_OPTIONS -O0)
