if(NOT TARGET roost_faults)
  add_subdirectory("${PROJECT_SOURCE_DIR}/tools/fault_proxy" "${PROJECT_BINARY_DIR}/tools/fault_proxy")
endif()

roost_test(actors OWN_MAIN LINKS roost::roost roost_faults scenario_support)
target_sources(actors_tests PRIVATE ../hosts/cluster.cpp ../hosts/network.cpp ../hosts/tasks.cpp)
add_dependencies(actors_tests roost_cli)
target_compile_definitions(actors_tests PRIVATE ROOST_PROGRAM="$<TARGET_FILE:roost_cli>")
