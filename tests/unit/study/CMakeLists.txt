roost_test(study LINKS roost_study scenario_support)
target_compile_definitions(study_tests PRIVATE FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}")
