# Runs PROGRAM and checks what it prints.
execute_process(COMMAND "${PROGRAM}" OUTPUT_VARIABLE output ECHO_OUTPUT_VARIABLE
  COMMAND_ERROR_IS_FATAL ANY)

foreach(line IN ITEMS
    "Below 1000: 168 primes"
    "Below 1000000: 78498 primes"
    "Below 10000000: 664579 primes"
    "Below 1000000000: too much for a budget of 128 MiB"
    "The ledger holds 3 results")
  if(NOT output MATCHES "${line}\n")
    message(FATAL_ERROR "The output lacks the line \"${line}\"")
  endif()
endforeach()
