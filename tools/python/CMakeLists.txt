find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

# The package stands complete in the build tree, for `PYTHONPATH=build/python`.
set(package ${PROJECT_BINARY_DIR}/python/tirc)
file(GLOB_RECURSE modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/tirc tirc/*.py tirc/py.typed)
file(MAKE_DIRECTORY ${package}/script)
foreach(module IN LISTS modules)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/tirc/${module} ${package}/${module} SYMBOLIC)
endforeach()

file(GLOB sources CONFIGURE_DEPENDS native/*.cpp)
nanobind_add_module(tirc_python NB_SUPPRESS_WARNINGS NOMINSIZE ${sources})
set_target_properties(tirc_python PROPERTIES OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package})
target_link_libraries(tirc_python PRIVATE tirc::compiler tirc::llvm Python::NumPy)
target_compile_definitions(tirc_python PRIVATE TIRC_VERSION="${PROJECT_VERSION}")
tirc_enable_warnings(tirc_python)
# Nothing but the module's entry point is visible, so its LLVM cannot meet another in the same process.
target_link_options(tirc_python PRIVATE "SHELL:${CMAKE_EXE_LINKER_FLAGS}"
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/native/exports.map)

nanobind_add_stub(tirc_python_stub MODULE tirc._native OUTPUT ${package}/_native.pyi INCLUDE_PRIVATE
                  PYTHON_PATH ${PROJECT_BINARY_DIR}/python DEPENDS tirc_python
                  PATTERN_FILE ${CMAKE_CURRENT_SOURCE_DIR}/native/stub_patterns.txt)

if(SKBUILD)
  # A wheel cannot ask for the system's libfmt.
  add_library(tirc_fmt OBJECT static_fmt.cpp)
  target_link_libraries(tirc_fmt PRIVATE fmt::fmt)
  target_link_libraries(tirc_python PRIVATE tirc_fmt)
  target_link_libraries(tirc PRIVATE tirc_fmt)
  install(TARGETS tirc_python LIBRARY DESTINATION tirc)
  install(FILES ${package}/_native.pyi DESTINATION tirc)
  install(TARGETS tirc RUNTIME DESTINATION ${SKBUILD_SCRIPTS_DIR})
endif()
