# Not roost::caf, which the example links: the header works without it where CAF is on the include path.
roost_test(caf OWN_MAIN LINKS roost::roost scenario_support)
target_include_directories(caf_tests SYSTEM PRIVATE "${CAF_INCLUDE_DIR}")
target_compile_options(caf_tests PRIVATE -Wno-deprecated-declarations) # CAF 1.x deprecates `send`.
