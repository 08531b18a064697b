add_executable(local_user_program program/main.cpp tasks.cpp)
target_link_libraries(local_user_program PRIVATE roost::roost scenario_support)
target_compile_options(local_user_program PRIVATE -O0)
roost_warnings(local_user_program)

roost_test(local OWN_MAIN LINKS roost::roost scenario_support)
add_dependencies(local_tests local_user_program)
set_source_files_properties(endings_test.cpp PROPERTIES
  COMPILE_DEFINITIONS USER_PROGRAM="$<TARGET_FILE:local_user_program>")
