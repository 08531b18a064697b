add_library(scenario_support STATIC child_program.cpp processes.cpp scratch.cpp)
target_link_libraries(scenario_support PUBLIC roost_os)
target_compile_options(scenario_support PRIVATE -O0)
roost_warnings(scenario_support)
