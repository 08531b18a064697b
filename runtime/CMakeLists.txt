roost_library(runtime USES nanny scheduler)
add_library(roost::roost ALIAS roost_runtime)
