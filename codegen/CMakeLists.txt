tirc_add_library(codegen)

set(architectures X86 Hexagon)
list(TRANSFORM architectures APPEND CodeGen OUTPUT_VARIABLE generators)
list(TRANSFORM architectures APPEND AsmParser OUTPUT_VARIABLE assemblers)
llvm_map_components_to_libnames(llvm_libraries ${generators} ${assemblers} HexagonDisassembler MCDisassembler Passes OrcJIT)

# lld registers every architecture that LLVM was built with. Empty functions stand in for those that tirc does
# not generate code for, which keeps their code generators out of the program.
set(unused ${LLVM_TARGETS_TO_BUILD})
list(REMOVE_ITEM unused ${architectures})
set(stand_ins "void tirc_unused_architectures(void) {}\n")
foreach(architecture IN LISTS unused)
  foreach(part TargetInfo Target TargetMC AsmPrinter AsmParser)
    string(APPEND stand_ins "void LLVMInitialize${architecture}${part}(void) {}\n")
  endforeach()
endforeach()
file(CONFIGURE OUTPUT unused_architectures.c CONTENT "${stand_ins}")
target_sources(tirc_codegen PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/unused_architectures.c)

# lld's own CMake package would link the shared LLVM, which takes four times as long to start.
find_library(LLD_ELF_LIBRARY lldELF HINTS ${LLVM_LIBRARY_DIRS} REQUIRED)
find_library(LLD_COMMON_LIBRARY lldCommon HINTS ${LLVM_LIBRARY_DIRS} REQUIRED)
set_target_properties(LLVMExtensions PROPERTIES INTERFACE_LINK_LIBRARIES LLVMSupport)
llvm_map_components_to_libnames(lld_dependencies LTO DTLTO Option DebugInfoDWARF)

target_link_libraries(
  tirc_codegen
  PUBLIC tirc::ir
  PRIVATE tirc::llvm ${LLD_ELF_LIBRARY} ${LLD_COMMON_LIBRARY} ${lld_dependencies}
          ${llvm_libraries} ${CMAKE_DL_LIBS})
# GNU ld does not go back to an earlier archive, so the stand-ins are asked for before lld's libraries need them.
target_link_options(tirc_codegen INTERFACE LINKER:--gc-sections LINKER:--as-needed
                    LINKER:--undefined=tirc_unused_architectures)
