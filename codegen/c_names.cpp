#include "tirc/codegen/c_names.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/TargetParser/Triple.h>

#include <algorithm>

#include "tirc/codegen/artifact.h"

namespace tirc {
namespace {

constexpr llvm::StringRef kKeywords =
    "alignas alignof and and_eq asm auto bitand bitor bool break case catch char class co_await co_return "
    "co_yield compl concept const const_cast consteval constexpr constinit continue decltype default delete "
    "do "
    "double dynamic_cast else enum explicit export extern false float for friend goto if inline int linux "
    "long "
    "mutable namespace new noexcept not not_eq NULL nullptr operator or or_eq private protected public "
    "register "
    "reinterpret_cast requires restrict return short signed sizeof static static_assert static_cast std "
    "struct "
    "switch template this thread_local throw true try typedef typeid typename typeof union unix unsigned "
    "using "
    "virtual void volatile while xor xor_eq";

bool isListed(llvm::StringRef list, llvm::StringRef word) {
  return llvm::is_contained(llvm::split(list, ' '), word);
}

}  // namespace

bool isReservedInC(std::string_view identifier) {
  const llvm::StringRef name = identifier;
  const bool isTypeName =
      name.ends_with("_t") && (name.contains("int") || name.contains("char") || name == "size_t");
  const bool isMacro = name.starts_with("TIRC_") || name.ends_with("_MAX") || name.ends_with("_MIN");
  return isListed(kKeywords, name) || name.starts_with("_") || isTypeName || isMacro;
}

bool isLibrarySymbol(std::string_view identifier) {
  const llvm::StringRef name = identifier;
  static const llvm::TargetLibraryInfoImpl library{llvm::Triple("x86_64-unknown-linux-gnu")};
  llvm::LibFunc known{};
  return isListed("main getpid madvise", name) || name.starts_with("omp_") || name.starts_with("GOMP_") ||
         library.getLibFunc(name, known);
}

std::string toSymbol(std::string_view text) {
  std::string symbol(text);
  std::replace_if(symbol.begin(), symbol.end(), [](char c) { return !llvm::isAlnum(c); }, '_');
  if (symbol.empty() || llvm::isDigit(symbol[0]) || isReservedInC(symbol) || isLibrarySymbol(symbol)) {
    symbol.insert(0, "kernel_");
  }
  return isReservedInC(symbol) ? symbol + "_" : symbol;
}

}  // namespace tirc
