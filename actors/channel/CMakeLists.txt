find_library(XXHASH_LIBRARY xxhash REQUIRED)
find_path(NLOHMANN_JSON_DIRECTORY nlohmann/json.hpp REQUIRED)

roost_library(channel USES os supervisor wire
  LINKS CAF::io spdlog::spdlog OpenSSL::SSL "${XXHASH_LIBRARY}" Threads::Threads)
target_link_libraries(roost_channel PUBLIC fmt::fmt)
target_include_directories(roost_channel SYSTEM PRIVATE "${NLOHMANN_JSON_DIRECTORY}")
