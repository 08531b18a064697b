roost_library(journal USES channel LINKS "${XXHASH_LIBRARY}" Threads::Threads)
