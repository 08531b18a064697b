find_package(CLI11 CONFIG REQUIRED)

# The library is for tests that switch faults on and off as they run.
add_library(roost_faults STATIC fault_proxy.cpp)
target_link_libraries(roost_faults PUBLIC roost_os Threads::Threads)
roost_warnings(roost_faults)

add_executable(roost_fault_proxy main.cpp)
target_link_libraries(roost_fault_proxy PRIVATE roost_faults roost_values CLI11::CLI11)
target_compile_options(roost_fault_proxy PRIVATE -O0)
roost_warnings(roost_fault_proxy)
