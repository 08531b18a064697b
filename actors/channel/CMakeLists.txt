find_library(XXHASH_LIBRARY xxhash REQUIRED)

roost_library(channel USES os wire
  LINKS CAF::io spdlog::spdlog OpenSSL::SSL "${XXHASH_LIBRARY}" Threads::Threads)
target_link_libraries(roost_channel PUBLIC fmt::fmt)
