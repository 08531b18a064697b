cmake_minimum_required(VERSION 3.16)
project(outside LANGUAGES CXX)

find_package(roost 0.1 REQUIRED)

add_executable(outside main.cpp)
target_link_libraries(outside PRIVATE roost::roost)
target_compile_options(outside PRIVATE -Wall -Wextra -Werror)
# CMake would otherwise hide warnings that come from Roost's headers.
set_target_properties(outside PROPERTIES NO_SYSTEM_FROM_IMPORTED ON)
