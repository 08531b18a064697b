add_executable(parameter_server main.cpp)
target_link_libraries(parameter_server PRIVATE roost::roost)
roost_warnings(parameter_server)
