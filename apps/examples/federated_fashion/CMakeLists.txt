find_package(Eigen3 CONFIG REQUIRED)

add_executable(federated_fashion main.cpp)
target_link_libraries(federated_fashion PRIVATE roost::roost fashion_mnist Eigen3::Eigen)
target_compile_definitions(federated_fashion PRIVATE EIGEN_NO_DEBUG)
roost_warnings(federated_fashion)
