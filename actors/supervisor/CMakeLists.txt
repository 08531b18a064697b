roost_library(supervisor USES values)
