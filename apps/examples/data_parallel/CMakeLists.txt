add_executable(data_parallel main.cpp)
target_link_libraries(data_parallel PRIVATE roost::roost fashion_mnist)
roost_warnings(data_parallel)
