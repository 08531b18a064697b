roost_test(limits LINKS roost::roost scenario_support OWN_MAIN)
target_sources(limits_tests PRIVATE ../local/main.cpp)
