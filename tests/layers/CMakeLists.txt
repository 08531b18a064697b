# The check of the layers, on a tree of four: base and side, middle on base, and top on middle.
# layer_test(NAME LAYER FOLDER INCLUDE [the complaint expected])
function(layer_test name layer folder include)
  set(tree "${CMAKE_CURRENT_BINARY_DIR}/${name}")
  foreach(header messages/base/include/roost/base.hpp actors/middle/middle.hpp actors/side/side.hpp
      runtime/include/roost/top.hpp)
    file(CONFIGURE OUTPUT "${tree}/${header}" CONTENT "#include <vector>\n")
  endforeach()
  file(CONFIGURE OUTPUT "${tree}/${folder}/subject.cpp" CONTENT "#include ${include}\n")
  file(CONFIGURE OUTPUT "${tree}/layers.cmake" CONTENT "
    set(root \"${tree}\")
    set(layers base middle side top)
    set(folder_base messages/base)
    set(folder_middle actors/middle)
    set(folder_side actors/side)
    set(folder_top runtime)
    set(uses_middle base)
    set(uses_top middle)")
  add_test(NAME layers.Check.${name} COMMAND "${CMAKE_COMMAND}" -DLAYER=${layer}
    "-DTABLE=${tree}/layers.cmake" -P "${PROJECT_SOURCE_DIR}/tools/cmake/CheckLayer.cmake")
  if(ARGN)
    set_tests_properties(layers.Check.${name} PROPERTIES
      PASS_REGULAR_EXPRESSION "CMake Error.*${folder}/subject.cpp includes [^\n]*${ARGN}")
  endif()
endfunction()

layer_test(AllowsALayerUsedThroughAnother top runtime "<roost/base.hpp>")
layer_test(AllowsCafInActors middle actors/middle "<caf/all.hpp>")
layer_test(RefusesCafInMessages base messages/base "<caf/all.hpp>" "free of CAF")
layer_test(RefusesAnUnusedLayer top runtime [["actors/side/side.hpp"]] "does not use")
layer_test(RefusesAHigherPublicHeader middle actors/middle "<roost/top.hpp>" "does not use")
layer_test(RefusesARelativePath middle actors/middle [["../side/side.hpp"]] "does not use")
layer_test(RefusesAGeneratedHeader side actors/side [["messages/base/x.capnp.h"]] "does not use")
