# Runs PROGRAM and checks what it prints.
execute_process(COMMAND "${PROGRAM}" OUTPUT_VARIABLE output ECHO_OUTPUT_VARIABLE
  COMMAND_ERROR_IS_FATAL ANY)

set(figures "accuracy 0\\.(8[0-9][0-9][0-9]) after ([0-9]+) epochs")
if(NOT output MATCHES "FIFO: ${figures}[^\n]*\nASHA: ${figures}")
  message(FATAL_ERROR "Both studies should reach an accuracy of 0.8")
endif()
math(EXPR behind "${CMAKE_MATCH_1} - ${CMAKE_MATCH_3}")
math(EXPR spare_epochs "${CMAKE_MATCH_2} - 3 * ${CMAKE_MATCH_4}")
if(behind GREATER 100 OR spare_epochs LESS 0)
  message(FATAL_ERROR "ASHA should come within 0.01 of FIFO in a third of the epochs")
endif()
