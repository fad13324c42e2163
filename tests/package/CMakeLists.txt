# A project outside tirc's build, which test_install.py builds against an installed tirc.
cmake_minimum_required(VERSION 3.25)
project(outside CXX)

find_package(tirc REQUIRED COMPONENTS libraries)

tirc_add_kernel(kernels scale.tir NAME triple DEFINES FACTOR=3)

add_executable(outside main.cpp)
target_link_libraries(outside PRIVATE kernels tirc::compiler)
