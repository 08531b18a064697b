# Runs PROGRAM and checks what it prints.
execute_process(COMMAND "${PROGRAM}" OUTPUT_VARIABLE output ECHO_OUTPUT_VARIABLE
  COMMAND_ERROR_IS_FATAL ANY)

if(NOT output MATCHES "Shard 2 died of memory_budget_exceeded: [^\n]*64 MiB")
  message(FATAL_ERROR "The monitor should report that the leaking shard passed its budget")
endif()

if(NOT output MATCHES "Updates in each shard: 400 400 400 400\n")
  message(FATAL_ERROR "Every shard should hold each of the 400 updates once, the restarted one too")
endif()

if(NOT output MATCHES "Largest error in a weight: 0\\.00000")
  message(FATAL_ERROR "Every weight should be within 0.00001 of the truth")
endif()
