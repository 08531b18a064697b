if(NOT TARGET roost_faults)
  add_subdirectory("${PROJECT_SOURCE_DIR}/tools/fault_proxy" "${PROJECT_BINARY_DIR}/tools/fault_proxy")
endif()

roost_test(federated OWN_MAIN LINKS roost::roost roost_faults scenario_support)
add_dependencies(federated_tests roost_cli)
set_source_files_properties(runs_test.cpp PROPERTIES COMPILE_DEFINITIONS
  "ROOST_COMMAND=\"$<TARGET_FILE:roost_cli>\";FIXTURES=\"${CMAKE_CURRENT_SOURCE_DIR}/fixtures\"")
