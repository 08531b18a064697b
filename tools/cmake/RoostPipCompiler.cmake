# Under pip, CXX names the compiler that Python was built with, which this system need not have.

if(NOT SKBUILD OR CMAKE_CXX_COMPILER)
  return()
endif()
string(REGEX REPLACE " .*" "" program "$ENV{CXX}")
find_program(named_compiler "${program}" NO_CACHE)
find_program(usual_compiler NAMES c++ g++ clang++ NO_CACHE)
if(NOT named_compiler AND NOT usual_compiler)
  message(FATAL_ERROR "Roost's build needs a C++20 compiler:\n  sudo apt-get install g++\n"
    "Without root or apt, this takes one from conda-forge:\n"
    "  tools/build --wheel && pip install --no-index --find-links dist roost")
endif()
file(REAL_PATH "${named_compiler}" named_file)
file(REAL_PATH "${usual_compiler}" usual_file)
# ccache shares results only between builds that call the compiler by the same name.
if(NOT named_compiler OR named_file STREQUAL usual_file)
  set(CMAKE_CXX_COMPILER "${usual_compiler}")
endif()
