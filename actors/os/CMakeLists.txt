roost_library(os)
