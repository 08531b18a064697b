if(NOT TARGET roost_faults)
  add_subdirectory("${PROJECT_SOURCE_DIR}/tools/fault_proxy" "${PROJECT_BINARY_DIR}/tools/fault_proxy")
endif()

roost_test(studies OWN_MAIN LINKS roost::roost roost_faults scenario_support)
target_sources(studies_tests PRIVATE ../hosts/cluster.cpp ../hosts/network.cpp)
add_dependencies(studies_tests roost_cli)
target_compile_definitions(studies_tests PRIVATE ROOST_PROGRAM="$<TARGET_FILE:roost_cli>")
