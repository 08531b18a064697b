# Roost as an outside project meets it: installed, and then moved to another folder.
set(prefix "${CMAKE_CURRENT_BINARY_DIR}/moved")

add_test(NAME install.Tree.InstallsAndMoves
  COMMAND "${CMAKE_COMMAND}" "-DBUILD=${PROJECT_BINARY_DIR}" "-DSOURCE=${PROJECT_SOURCE_DIR}"
    "-DPREFIX=${prefix}" -P "${CMAKE_CURRENT_SOURCE_DIR}/install_and_move.cmake")
set_tests_properties(install.Tree.InstallsAndMoves PROPERTIES FIXTURES_SETUP installed TIMEOUT 300)

# installed_test(NAME COMMAND words... [PROPERTIES pairs...])
function(installed_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "COMMAND;PROPERTIES")
  add_test(NAME install.${name} COMMAND ${arg_COMMAND})
  set_tests_properties(install.${name} PROPERTIES FIXTURES_REQUIRED installed TIMEOUT 300
    ${arg_PROPERTIES})
endfunction()

installed_test(Tree.HasACommandThatRunsTasks
  COMMAND "${prefix}/bin/roost" run -- printf "%s-%s" installed roost
  PROPERTIES PASS_REGULAR_EXPRESSION "installed-roost")

installed_test(Tree.BuildsAndRunsAnOutsideProject
  COMMAND "${CMAKE_CTEST_COMMAND}" --build-and-test
    "${CMAKE_CURRENT_SOURCE_DIR}/outside" "${prefix}/outside-build"
    --build-generator "${CMAKE_GENERATOR}"
    --build-options "-DCMAKE_PREFIX_PATH=${prefix}" "-DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER}"
      -DCMAKE_DISABLE_FIND_PACKAGE_CAF=ON
    --test-command outside)

set(other_caf "${CMAKE_CURRENT_BINARY_DIR}/other-caf")
file(CONFIGURE OUTPUT "${other_caf}/caf/config.hpp" CONTENT "#define CAF_VERSION 1905\n")
add_test(NAME install.Configuring.RefusesAnotherVersionOfCaf
  COMMAND "${CMAKE_COMMAND}" -S "${PROJECT_SOURCE_DIR}" -B "${other_caf}/build" -G "${CMAKE_GENERATOR}"
    "-DCAF_INCLUDE_DIR=${other_caf}")
set_tests_properties(install.Configuring.RefusesAnotherVersionOfCaf PROPERTIES
  PASS_REGULAR_EXPRESSION "has[ \n]+CAF[ \n]+0.19,")

set(compile "${CMAKE_CXX_COMPILER}" -std=c++20 "-I${prefix}/${CMAKE_INSTALL_INCLUDEDIR}"
  "${CMAKE_CURRENT_SOURCE_DIR}/misuse.cpp")

installed_test(Headers.IncludeNoLibraryThatRoostUses COMMAND ${compile} -M
  PROPERTIES FAIL_REGULAR_EXPRESSION "/include/(caf|capnp|kj|fmt|spdlog|openssl)/")

installed_test(Misuse.TheControlCompiles COMMAND ${compile} -fsyntax-only -Wall -Wextra -Werror)

# The message must be that of the first error, which is the one that people read.
function(misuse_test name macro message)
  installed_test(Misuse.${name} COMMAND ${compile} -fsyntax-only -Wfatal-errors -D${macro}
    PROPERTIES PASS_REGULAR_EXPRESSION "error: [^\n]*${message}")
endfunction()

misuse_test(RefusesAnArgumentOfTheWrongType WRONG_TYPE "does not fit the task's parameter")
misuse_test(RefusesTheWrongNumberOfArguments WRONG_COUNT "the number of arguments differs")
misuse_test(RefusesAFutureOfTheWrongType WRONG_FUTURE "does not fit the task's parameter")
misuse_test(RefusesErrorIfOnATemporary ERROR_OF_TEMPORARY "(temporary|deleted.*error_if)")
misuse_test(RefusesSaveWithoutRestore NO_RESTORE "would lose its state")
misuse_test(RefusesRestoreWithoutSave NO_SAVE "would lose its state")
misuse_test(RefusesARestoreOfAnotherType WRONG_RESTORE "would lose its state")
misuse_test(RefusesAViewAsAResult VIEW_AS_RESULT "result must own its data")

# Never built: it gives these sources the compile commands that the linter needs.
add_library(install_test_sources OBJECT EXCLUDE_FROM_ALL misuse.cpp outside/main.cpp)
target_link_libraries(install_test_sources PRIVATE roost::roost)
