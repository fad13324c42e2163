tirc_add_library(codegen)
target_link_libraries(tirc_codegen PUBLIC tirc::ir PRIVATE tirc::llvm)
