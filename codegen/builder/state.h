#pragma once

// The LLVM side of a Builder, for the files that implement it.

#include <llvm/ADT/StringMap.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

#include "tirc/codegen/builder/builder.h"

namespace tirc {

struct Builder::State {
  llvm::LLVMContext context;
  llvm::Module module{"tirc", context};
  llvm::IRBuilder<> ir{context};
  std::vector<llvm::MDNode*> aliasTags;
  llvm::StringMap<llvm::Function*> defined;

  /// Without float vectors, floats are held as integers, which the vector unit can at least move.
  bool holdsFloatsAsBits = false;

  llvm::Type* typeOf(DType type);
  /// The type in which LLVM computes, which for a float need not be the one in which it is held.
  llvm::Type* arithmeticTypeOf(DType type);
  llvm::Function* function() const { return ir.GetInsertBlock()->getParent(); }
};

/// How C passes an integer that is narrower than `int`.
inline std::optional<llvm::Attribute::AttrKind> extensionOf(DType type) {
  if (type.isVector() || type.bits >= 32) return std::nullopt;
  return type.isSigned() ? llvm::Attribute::SExt : llvm::Attribute::ZExt;
}

}  // namespace tirc
