add_library(nvml_stand_in SHARED stand_in.cpp)
set_target_properties(nvml_stand_in PROPERTIES OUTPUT_NAME nvidia-ml SOVERSION 1
  CXX_VISIBILITY_PRESET default)
roost_warnings(nvml_stand_in)

add_library(cuda_stand_in SHARED cuda_stand_in.cpp)
set_target_properties(cuda_stand_in PROPERTIES OUTPUT_NAME cuda SOVERSION 1
  CXX_VISIBILITY_PRESET default)
roost_warnings(cuda_stand_in)
