# tirc::llvm carries LLVM's headers; each library names the static components that it links.
find_package(LLVM 22.1 REQUIRED CONFIG HINTS /usr/lib/llvm-22)

add_library(tirc_llvm INTERFACE)
add_library(tirc::llvm ALIAS tirc_llvm)
target_include_directories(tirc_llvm SYSTEM INTERFACE ${LLVM_INCLUDE_DIRS})
