function(tirc_enable_warnings target)
  # Clang reports the deprecated call inside libstdc++ 12's own std::stable_sort.
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wno-missing-field-initializers -Wno-sign-compare
                                           -Wno-deprecated-declarations $<$<BOOL:${TIRC_WERROR}>:-Werror>)
endfunction()

# Builds the current directory as tirc::<name>. Its headers are visible as "tirc/<name>/..." only to the
# targets that link it, so an include that points the wrong way fails to build.
function(tirc_add_library name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(tirc_${name} STATIC ${sources})
  add_library(tirc::${name} ALIAS tirc_${name})
  set(include_root ${PROJECT_BINARY_DIR}/include/${name})
  file(MAKE_DIRECTORY ${include_root}/tirc)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${include_root}/tirc/${name} SYMBOLIC)
  target_include_directories(tirc_${name} PUBLIC $<BUILD_INTERFACE:${include_root}>)
  target_compile_features(tirc_${name} PUBLIC cxx_std_20)
  tirc_enable_warnings(tirc_${name})
endfunction()
