foreach(layer IN ITEMS os channel journal supervisor store client worker nanny pool scheduler study
    federation dashboard)
  if(EXISTS "${CMAKE_CURRENT_SOURCE_DIR}/${layer}/CMakeLists.txt")
    add_subdirectory(${layer})
  endif()
endforeach()
