# Runs PROGRAM and checks what it prints.
execute_process(COMMAND "${PROGRAM}" OUTPUT_VARIABLE output ECHO_OUTPUT_VARIABLE
  COMMAND_ERROR_IS_FATAL ANY)

string(REGEX MATCH "Ranking\n.*" ranking "${output}")
string(REGEX MATCHALL "degree 1  accuracy 0\\.[0-9]+" finished "${ranking}")
list(LENGTH finished finished)
if(NOT finished EQUAL 8)
  message(FATAL_ERROR "${finished} candidates of degree 1 have an accuracy; all 8 should")
endif()

if(NOT ranking MATCHES
    " 9\\. [^\n]*degree 2  failed: memory_budget_exceeded [^\n]*budget 512 ?MiB, attempts 1\\)")
  message(FATAL_ERROR "The candidate of degree 2 should come last, with a memory error after one run")
endif()

if(NOT ranking MATCHES "test accuracy (0\\.[0-9]+)" OR CMAKE_MATCH_1 LESS 0.82)
  message(FATAL_ERROR "The winner's test accuracy should be at least 0.82")
endif()
