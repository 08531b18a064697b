find_library(XXHASH_LIBRARY xxhash REQUIRED)

roost_library(channel USES os supervisor FOLDERS . session loop connection
  LINKS CAF::io OpenSSL::SSL "${XXHASH_LIBRARY}" Threads::Threads)
