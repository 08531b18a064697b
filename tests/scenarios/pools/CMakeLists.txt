find_package(nlohmann_json CONFIG REQUIRED)
roost_test(pools OWN_MAIN LINKS roost::roost scenario_support nlohmann_json::nlohmann_json)
add_dependencies(pools_tests roost_cli)
target_compile_definitions(pools_tests PRIVATE ROOST_PROGRAM="$<TARGET_FILE:roost_cli>")
# The tests look for these beside their program.
file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}" "${CMAKE_CURRENT_BINARY_DIR}/scripts" SYMBOLIC)
file(CREATE_LINK "${PROJECT_BINARY_DIR}/servers" "${CMAKE_CURRENT_BINARY_DIR}/servers" SYMBOLIC)
