# Runs PROGRAM and checks what it prints.
execute_process(COMMAND "${PROGRAM}" OUTPUT_VARIABLE output ECHO_OUTPUT_VARIABLE
  COMMAND_ERROR_IS_FATAL ANY)

if(NOT output MATCHES "same weights: 4\nTest accuracy: 0\\.8[1-9]")
  message(FATAL_ERROR "All four members should end with one model, of accuracy 0.81 or more")
endif()
