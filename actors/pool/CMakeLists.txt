find_path(NLOHMANN_JSON_DIRECTORY nlohmann/json.hpp REQUIRED)

roost_library(pool USES channel FOLDERS backends launch .)
target_include_directories(roost_pool SYSTEM PRIVATE "${NLOHMANN_JSON_DIRECTORY}")
