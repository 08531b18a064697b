roost_library(scheduler USES channel supervisor store pool)
