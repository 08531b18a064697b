find_path(NLOHMANN_JSON_DIRECTORY nlohmann/json.hpp REQUIRED)

roost_library(base USES wire LINKS spdlog::spdlog Threads::Threads)
target_link_libraries(roost_base PUBLIC fmt::fmt)
target_include_directories(roost_base SYSTEM PRIVATE "${NLOHMANN_JSON_DIRECTORY}")
