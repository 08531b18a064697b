# Makes the build fail when a library includes a header of a layer that it does not use.

set(ROOST_LAYER_TABLE "${PROJECT_BINARY_DIR}/layers.cmake")

# roost_layer(NAME USES FOLDERS)
# Declares the current folder a layer, checked before the library roost_NAME compiles.
function(roost_layer name uses folders)
  file(RELATIVE_PATH folder "${PROJECT_SOURCE_DIR}" "${CMAKE_CURRENT_SOURCE_DIR}")
  set_property(GLOBAL APPEND PROPERTY ROOST_LAYERS ${name})
  set_property(GLOBAL APPEND_STRING PROPERTY ROOST_LAYER_FACTS
    "set(folder_${name} ${folder})\nset(uses_${name} ${uses})\nset(order_${name} ${folders})\n")

  file(GLOB_RECURSE files CONFIGURE_DEPENDS *.cpp *.hpp)
  set(script "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/CheckLayer.cmake")
  set(stamp "${CMAKE_CURRENT_BINARY_DIR}/${name}.layer")
  add_custom_command(OUTPUT "${stamp}"
    COMMAND "${CMAKE_COMMAND}" -DLAYER=${name} "-DTABLE=${ROOST_LAYER_TABLE}" -P "${script}"
    COMMAND "${CMAKE_COMMAND}" -E touch "${stamp}"
    DEPENDS ${files} "${script}" "${ROOST_LAYER_TABLE}"
    COMMENT "Checking the includes of ${folder}" VERBATIM)
  # As one of the library's sources it would make its objects wait for the libraries below.
  add_custom_target(check_${name}_layer DEPENDS "${stamp}")
  add_dependencies(roost_${name} check_${name}_layer)
endfunction()

function(roost_write_layer_table)
  get_property(layers GLOBAL PROPERTY ROOST_LAYERS)
  get_property(facts GLOBAL PROPERTY ROOST_LAYER_FACTS)
  file(CONFIGURE OUTPUT "${ROOST_LAYER_TABLE}"
    CONTENT "set(root \"${PROJECT_SOURCE_DIR}\")\nset(layers ${layers})\n${facts}")
endfunction()
cmake_language(DEFER CALL roost_write_layer_table)
