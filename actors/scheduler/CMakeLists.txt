roost_library(scheduler USES channel journal supervisor store pool)
