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

  llvm::Type* typeOf(DType type);
  llvm::Function* function() const { return ir.GetInsertBlock()->getParent(); }
};

/// How C passes an integer that is narrower than `int`.
inline std::optional<llvm::Attribute::AttrKind> extensionOf(DType type) {
  if (type.isVector() || type.bits >= 32) return std::nullopt;
  return type.isSigned() ? llvm::Attribute::SExt : llvm::Attribute::ZExt;
}

}  // namespace tirc
