find_package(Eigen3 CONFIG REQUIRED)

add_executable(early_stopping main.cpp)
target_link_libraries(early_stopping PRIVATE roost::roost fashion_mnist Eigen3::Eigen)
target_compile_definitions(early_stopping PRIVATE EIGEN_NO_DEBUG)
roost_warnings(early_stopping)
