find_path(TOMLPLUSPLUS_DIRECTORY toml++/toml.h REQUIRED)
find_path(NLOHMANN_JSON_DIRECTORY nlohmann/json.hpp REQUIRED)

# What the subcommands are made of. None of it needs a cluster.
roost_library(cli_parts USES values os study LINKS fmt::fmt)
target_include_directories(roost_cli_parts SYSTEM PRIVATE "${TOMLPLUSPLUS_DIRECTORY}"
  "${NLOHMANN_JSON_DIRECTORY}")
# A file is parsed once, and optimising toml++ takes longer than compiling all the rest.
set_source_files_properties(toml_parser.cpp PROPERTIES COMPILE_OPTIONS -O0)
