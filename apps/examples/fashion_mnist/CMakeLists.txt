find_package(ZLIB REQUIRED)

add_library(fashion_mnist STATIC fashion_mnist.cpp)
target_include_directories(fashion_mnist PUBLIC "${PROJECT_SOURCE_DIR}")
target_link_libraries(fashion_mnist PRIVATE ZLIB::ZLIB)
roost_warnings(fashion_mnist)
