/* LLVM's static constructors register thousands of options, which is half of a short command's time. They are
   kept out of .init_array, and main.cpp runs them for the commands that generate code. The other
   commands use only LLVMSupport and LLVMTargetParser, which have none. */
SECTIONS {
  .deferred_init_array : {
    tircDeferredBegin = .;
    KEEP(*/libLLVM*.a:*(.init_array))
    KEEP(*/liblld*.a:*(.init_array))
    tircDeferredEnd = .;
  }
} INSERT AFTER .init_array;
