find_package(CLI11 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS command/*.cpp)
add_executable(tirc ${sources})
add_executable(tirc::tirc ALIAS tirc)
target_link_libraries(tirc PRIVATE tirc::compiler CLI11::CLI11)
target_compile_definitions(tirc PRIVATE TIRC_VERSION="${PROJECT_VERSION}" TIRC_LLVM_VERSION="${LLVM_PACKAGE_VERSION}")
tirc_enable_warnings(tirc)
# Start-up is most of a short command. A fixed address spares LLVM's tables their relocations.
set_target_properties(tirc PROPERTIES POSITION_INDEPENDENT_CODE OFF)
set(linker_script ${CMAKE_CURRENT_SOURCE_DIR}/command/deferred_init.ld)
set_target_properties(tirc PROPERTIES LINK_DEPENDS ${linker_script})
target_link_options(tirc PRIVATE -no-pie LINKER:-T,${linker_script})
# CLI11 takes far longer to optimise than to run.
set_source_files_properties(command/command_line.cpp PROPERTIES COMPILE_OPTIONS -O1)

if(TIRC_PYTHON)
  add_subdirectory(python)
endif()
