roost_library(client USES store)
