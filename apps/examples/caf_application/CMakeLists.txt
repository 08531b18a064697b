add_executable(caf_application main.cpp)
target_link_libraries(caf_application PRIVATE roost::caf)
roost_warnings(caf_application)
target_compile_options(caf_application PRIVATE -Wno-deprecated-declarations) # CAF 1.x deprecates `send`.
