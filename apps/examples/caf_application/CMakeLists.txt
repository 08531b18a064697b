add_executable(caf_application main.cpp)
target_link_libraries(caf_application PRIVATE roost::caf)
roost_warnings(caf_application)
