roost_test(journal LINKS roost_scheduler)
target_compile_definitions(journal_tests PRIVATE FIXTURE="${CMAKE_CURRENT_SOURCE_DIR}/version-1.journal")
