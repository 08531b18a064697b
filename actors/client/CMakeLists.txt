roost_library(client USES journal store)
