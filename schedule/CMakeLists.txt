tirc_add_library(schedule)
target_link_libraries(tirc_schedule PUBLIC tirc::ir PRIVATE nlohmann_json::nlohmann_json tirc::llvm)
