add_executable(roost_dashboard_program main.cpp)
# Schedulers and links look for it beside the roost command.
set_target_properties(roost_dashboard_program PROPERTIES
  OUTPUT_NAME roost-dashboard RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/apps/roost")
target_link_libraries(roost_dashboard_program PRIVATE roost_dashboard)
roost_warnings(roost_dashboard_program)
add_dependencies(roost_cli roost_dashboard_program)
install(TARGETS roost_dashboard_program RUNTIME DESTINATION ${CMAKE_INSTALL_BINDIR})
