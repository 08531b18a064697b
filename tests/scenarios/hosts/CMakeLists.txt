if(NOT TARGET roost_faults)
  add_subdirectory("${PROJECT_SOURCE_DIR}/tools/fault_proxy" "${PROJECT_BINARY_DIR}/tools/fault_proxy")
endif()
find_package(nlohmann_json CONFIG REQUIRED)

# Another user's program. Without an rpath, a worker finds its library only if that has travelled.
add_library(hosts_motto SHARED guest/motto.cpp)
# It would bring a second copy of the sanitizers' runtime into the program.
target_compile_options(hosts_motto PRIVATE -fno-sanitize=all)
target_link_options(hosts_motto PRIVATE -fno-sanitize=all)
add_executable(hosts_guest guest/main.cpp)
target_link_libraries(hosts_guest PRIVATE roost::roost hosts_motto)
target_compile_options(hosts_guest PRIVATE -O0)
set_target_properties(hosts_guest PROPERTIES SKIP_BUILD_RPATH ON)
roost_warnings(hosts_guest)

roost_test(hosts OWN_MAIN
  LINKS roost::roost roost_channel roost_faults scenario_support nlohmann_json::nlohmann_json)
add_dependencies(hosts_tests roost_cli hosts_guest)
target_compile_definitions(hosts_tests PRIVATE ROOST_PROGRAM="$<TARGET_FILE:roost_cli>"
  GUEST_PROGRAM="$<TARGET_FILE:hosts_guest>" GUEST_LIBRARIES="$<TARGET_FILE_DIR:hosts_motto>")
