# Installs BUILD beside PREFIX and moves it there, so that a path fixed at installation breaks.
set(first "${PREFIX}-from")
file(REMOVE_RECURSE "${first}" "${PREFIX}")
execute_process(COMMAND "${CMAKE_COMMAND}" --install "${BUILD}" --prefix "${first}"
  COMMAND_ERROR_IS_FATAL ANY)
file(RENAME "${first}" "${PREFIX}")

# The checkout is still there, so a path into it would work in these tests and nowhere else.
file(GLOB_RECURSE package_files "${PREFIX}/*.cmake")
foreach(file IN LISTS package_files)
  file(READ "${file}" text)
  foreach(folder "${SOURCE}" "${BUILD}")
    string(FIND "${text}" "${folder}/" position)
    if(NOT position EQUAL -1)
      message(FATAL_ERROR "${file} names a path in ${folder}")
    endif()
  endforeach()
endforeach()
