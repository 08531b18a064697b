roost_library(scheduler USES channel)
