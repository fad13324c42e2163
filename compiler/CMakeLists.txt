tirc_add_library(compiler)
target_link_libraries(tirc_compiler PUBLIC tirc::schedule tirc::codegen PRIVATE tirc::llvm)
