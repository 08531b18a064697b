find_package(SQLite3 REQUIRED)
find_path(NLOHMANN_JSON_DIRECTORY nlohmann/json.hpp REQUIRED)

roost_library(study USES values os formats LINKS SQLite::SQLite3 fmt::fmt)
target_include_directories(roost_study SYSTEM PRIVATE "${NLOHMANN_JSON_DIRECTORY}")
