find_package(Catch2 REQUIRED)
find_package(CLI11 REQUIRED)

add_library(tirc_test_main STATIC support/main.cpp)
target_include_directories(tirc_test_main PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(tirc_test_main PUBLIC TIRC_CATCH_VERSION=${Catch2_VERSION_MAJOR})
target_link_libraries(tirc_test_main PUBLIC Catch2::Catch2)

# One executable for each directory of unit tests, linked against the lowest library that it needs.
function(tirc_add_unit_tests directory library)
  file(GLOB sources CONFIGURE_DEPENDS ${directory}/*.cpp)
  if(sources)
    add_executable(${directory}_tests ${sources})
    target_link_libraries(${directory}_tests PRIVATE tirc::${library} tirc_test_main)
    # Catch2's macros take longer to optimise than the tests take to run.
    target_compile_options(${directory}_tests PRIVATE -O0)
    tirc_enable_warnings(${directory}_tests)
    add_test(NAME ${directory} COMMAND ${directory}_tests WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  endif()
endfunction()

tirc_add_unit_tests(ir ir)
tirc_add_unit_tests(arith ir)
tirc_add_unit_tests(text ir)
tirc_add_unit_tests(schedule schedule)
tirc_add_unit_tests(codegen codegen)
tirc_add_unit_tests(compiler compiler)

add_test(NAME files COMMAND tirc check tests/files WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
add_test(NAME examples COMMAND tirc check examples WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})

# These need NumPy and pytest, which `tools/dev test` installs into the first directory of this path.
add_test(NAME command COMMAND env python3 -m pytest -q -p no:cacheprovider tests/command
         WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(command PROPERTIES ENVIRONMENT TIRC_BUILD=${PROJECT_BINARY_DIR}
                     ENVIRONMENT_MODIFICATION PATH=path_list_prepend:${PROJECT_SOURCE_DIR}/build/venv/bin)

if(TIRC_PYTHON)
  add_test(NAME python COMMAND ${Python_EXECUTABLE} -m pytest -q -p no:cacheprovider tests/python
           WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(python PROPERTIES ENVIRONMENT PYTHONPATH=${PROJECT_BINARY_DIR}/python)
endif()

# The outside project's source also builds here, against the libraries as they stand in the tree.
include(${PROJECT_SOURCE_DIR}/cmake/add_kernel.cmake)
add_library(outside_objects OBJECT package/main.cpp)
tirc_add_kernel(outside_objects package/scale.tir NAME triple)
target_link_libraries(outside_objects PRIVATE tirc::compiler)

file(GLOB property_sources CONFIGURE_DEPENDS property/*.cpp)
add_executable(property_test ${property_sources})
target_link_libraries(property_test PRIVATE tirc::compiler CLI11::CLI11)
target_compile_options(property_test PRIVATE -O0)
tirc_enable_warnings(property_test)
add_test(NAME property COMMAND property_test)
add_test(NAME property_hexagon COMMAND property_test --target hexagon-v66)

add_executable(time_phases ${PROJECT_SOURCE_DIR}/tools/benchmark/time_phases.cpp)
target_link_libraries(time_phases PRIVATE tirc::compiler)
tirc_enable_warnings(time_phases)

# The `sanitize` preset makes these programs. Elsewhere they are only compiled, so that they cannot go stale.
file(GLOB fuzzers CONFIGURE_DEPENDS fuzz/*.cpp)
foreach(source IN LISTS fuzzers)
  get_filename_component(name ${source} NAME_WE)
  if(CMAKE_CXX_FLAGS_RELEASE MATCHES "fuzzer-no-link")
    add_executable(fuzz_${name} ${source})
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  else()
    add_library(fuzz_${name} OBJECT ${source})
  endif()
  target_link_libraries(fuzz_${name} PRIVATE tirc::compiler)
endforeach()
