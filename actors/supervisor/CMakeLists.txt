roost_library(supervisor)
