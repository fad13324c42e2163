include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/tirc)

# The command is exported apart from the libraries, so that a project that only builds kernels needs no LLVM.
install(TARGETS tirc EXPORT tirc-command)
foreach(name llvm ir schedule codegen compiler)
  set_target_properties(tirc_${name} PROPERTIES EXPORT_NAME ${name})
  install(TARGETS tirc_${name} EXPORT tirc-libraries INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
endforeach()
install(EXPORT tirc-command NAMESPACE tirc:: DESTINATION ${package_dir})
install(EXPORT tirc-libraries NAMESPACE tirc:: DESTINATION ${package_dir})
install(DIRECTORY ir schedule codegen compiler DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/tirc
        FILES_MATCHING PATTERN *.h PATTERN *.def)

configure_package_config_file(cmake/tirc-config.cmake.in tirc-config.cmake INSTALL_DESTINATION ${package_dir})
write_basic_package_version_file(tirc-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/tirc-config.cmake ${PROJECT_BINARY_DIR}/tirc-config-version.cmake
              cmake/add_kernel.cmake DESTINATION ${package_dir})

add_custom_command(OUTPUT completion.bash COMMAND tirc completion bash > completion.bash DEPENDS tirc)
add_custom_target(tirc_completion ALL DEPENDS completion.bash)
install(FILES ${PROJECT_BINARY_DIR}/completion.bash RENAME tirc
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(DIRECTORY docs examples DESTINATION ${CMAKE_INSTALL_DOCDIR})

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_CONTACT "The tirc authors")
set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS libgomp1)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "qemu-user, llvm-22-dev, liblld-22-dev, libfmt-dev, nlohmann-json3-dev")
include(CPack)
