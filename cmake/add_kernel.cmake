# tirc_add_kernel(<target> <kernel.tir>...
#                 [SCHEDULE <file>|auto|none] [TARGET <cpu>] [NAME <symbol>] [FUNC <function>]
#                 [DEFINES <NAME=value>...] [CONST <parameter>...] [OPTIONS <option>...])
#
# Compiles each kernel with `tirc build`, and adds its object and its header to <target>, which is made a
# static library if it does not exist. The header is <symbol>.h, or else is named after the kernel's file.
function(tirc_add_kernel target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "SCHEDULE;TARGET;NAME;FUNC" "DEFINES;CONST;OPTIONS")
  list(LENGTH arg_UNPARSED_ARGUMENTS count)
  if(count EQUAL 0 OR (arg_NAME AND count GREATER 1))
    message(FATAL_ERROR "tirc_add_kernel(${target}) needs a kernel's file, and with NAME exactly one")
  endif()

  list(TRANSFORM arg_DEFINES PREPEND --define= OUTPUT_VARIABLE options)
  list(TRANSFORM arg_CONST PREPEND --const=)
  list(APPEND options ${arg_CONST} ${arg_OPTIONS})
  set(schedule_file)
  if(arg_SCHEDULE AND NOT arg_SCHEDULE MATCHES "^(auto|none)$")
    get_filename_component(schedule_file "${arg_SCHEDULE}" ABSOLUTE)
    set(arg_SCHEDULE "${schedule_file}")
  endif()
  foreach(key SCHEDULE TARGET NAME FUNC)
    if(DEFINED arg_${key})
      string(TOLOWER ${key} option)
      list(APPEND options --${option} "${arg_${key}}")
    endif()
  endforeach()

  if(NOT TARGET ${target})
    add_library(${target} STATIC)
    get_property(languages GLOBAL PROPERTY ENABLED_LANGUAGES)
    list(FILTER languages INCLUDE REGEX "^(C|CXX)$")
    list(GET languages 0 language)
    set_target_properties(${target} PROPERTIES LINKER_LANGUAGE ${language})
  endif()
  set(directory "${CMAKE_CURRENT_BINARY_DIR}/${target}.kernels")
  file(MAKE_DIRECTORY "${directory}")
  target_include_directories(${target} PUBLIC "$<BUILD_INTERFACE:${directory}>")
  if(NOT arg_TARGET MATCHES "^hexagon")
    # Properties, because target_link_libraries would fix which of its two signatures the caller must use.
    set_property(TARGET ${target} APPEND PROPERTY LINK_LIBRARIES gomp m)
    set_property(TARGET ${target} APPEND PROPERTY INTERFACE_LINK_LIBRARIES gomp m)
  endif()

  foreach(kernel IN LISTS arg_UNPARSED_ARGUMENTS)
    get_filename_component(kernel "${kernel}" ABSOLUTE)
    get_filename_component(stem "${kernel}" NAME_WLE)
    if(arg_NAME)
      set(stem "${arg_NAME}")
    endif()
    add_custom_command(
      OUTPUT "${directory}/${stem}.o" "${directory}/${stem}.h"
      COMMAND tirc::tirc build "${kernel}" ${options} -o "${directory}/${stem}.o"
      DEPENDS "${kernel}" ${schedule_file} tirc::tirc
      COMMENT "Building kernel ${stem}"
      VERBATIM)
    target_sources(${target} PRIVATE "${directory}/${stem}.o" "${directory}/${stem}.h")
  endforeach()
endfunction()
