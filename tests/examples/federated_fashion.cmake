# Runs PROGRAM and checks what it prints. Accuracies are in ten-thousandths.
execute_process(COMMAND "${PROGRAM}" OUTPUT_VARIABLE output ECHO_OUTPUT_VARIABLE
  COMMAND_ERROR_IS_FATAL ANY)

foreach(kind IN ITEMS none int8)
  if(NOT output MATCHES "Compression ${kind}: test accuracy 0\\.([0-9]+), ([0-9]+) bytes")
    message(FATAL_ERROR "There should be a result with the compression ${kind}")
  endif()
  set(accuracy_${kind} ${CMAKE_MATCH_1})
  set(bytes_${kind} ${CMAKE_MATCH_2})
endforeach()

math(EXPR gap "${accuracy_none} - ${accuracy_int8}")
math(EXPR tripled "3 * ${bytes_int8}")
if(accuracy_none LESS 8200 OR gap GREATER 100 OR gap LESS -100)
  message(FATAL_ERROR "The accuracy should reach 0.82, and with int8 be within 0.01 of that")
endif()
if(NOT tripled LESS bytes_none)
  message(FATAL_ERROR "int8 should upload under a third of the bytes")
endif()
