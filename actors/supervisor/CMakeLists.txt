roost_library(supervisor USES base)
