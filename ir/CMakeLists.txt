tirc_add_library(ir)
target_link_libraries(tirc_ir PUBLIC fmt::fmt PRIVATE tirc::llvm LLVMSupport)
