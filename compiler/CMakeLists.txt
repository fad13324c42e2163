find_package(ZLIB REQUIRED)

tirc_add_library(compiler)
target_link_libraries(tirc_compiler PUBLIC tirc::schedule tirc::codegen PRIVATE tirc::llvm LLVMFileCheck ZLIB::ZLIB
                      nlohmann_json::nlohmann_json)
