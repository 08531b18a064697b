roost_library(pool USES channel)
