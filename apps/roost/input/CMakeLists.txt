find_path(NLOHMANN_JSON_DIRECTORY nlohmann/json.hpp REQUIRED)

roost_library(cli_input USES cli_output study)
target_include_directories(roost_cli_input SYSTEM PRIVATE "${NLOHMANN_JSON_DIRECTORY}")
