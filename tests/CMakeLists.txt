find_package(GTest CONFIG REQUIRED)
include(GoogleTest)

# roost_test(NAME [OWN_MAIN] [LINKS libraries...])
# The program NAME_tests from the sources in the current folder, each case a CTest test. Cases of a
# suite whose name starts with Slow run only under `tools/test --slow`.
function(roost_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "OWN_MAIN" "" "LINKS")
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_executable(${name}_tests ${sources})
  target_link_libraries(${name}_tests PRIVATE ${arg_LINKS} GTest::gmock
    $<$<NOT:$<BOOL:${arg_OWN_MAIN}>>:GTest::gmock_main>)
  # Optimising test bodies costs more time to compile than it saves to run.
  target_compile_options(${name}_tests PRIVATE -O0)
  roost_warnings(${name}_tests)
  gtest_discover_tests(${name}_tests TEST_PREFIX ${name}. DISCOVERY_MODE PRE_TEST
    DISCOVERY_TIMEOUT 60 PROPERTIES TIMEOUT 300)
endfunction()

file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt unit/*/CMakeLists.txt scenarios/*/CMakeLists.txt)
foreach(suite IN LISTS suites)
  cmake_path(GET suite PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
