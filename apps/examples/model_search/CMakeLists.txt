find_package(Eigen3 CONFIG REQUIRED)

add_executable(model_search main.cpp report.cpp softmax.cpp)
target_link_libraries(model_search PRIVATE roost::roost fashion_mnist Eigen3::Eigen)
target_compile_definitions(model_search PRIVATE EIGEN_NO_DEBUG)
roost_warnings(model_search)
