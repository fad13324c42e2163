#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>

#include "tirc/codegen/x86/backend.h"

namespace tirc::x86 {
namespace {

/// Strength reduction weighs every access against every other, which for an unrolled tile takes longer than
/// all other passes together. It cannot see through a `freeze`, so it then reduces only the address that they
/// share.
void hideTileAccesses(llvm::Function& function) {
  constexpr int kFewestAccesses = 16;
  const auto isConstantOffset = [](const llvm::User* user) {
    const auto* address = llvm::dyn_cast<llvm::GetElementPtrInst>(user);
    return address && address->hasAllConstantIndices();
  };
  for (llvm::Instruction& base : llvm::instructions(function)) {
    if (!llvm::isa<llvm::GetElementPtrInst>(base) || isConstantOffset(&base)) continue;
    if (llvm::count_if(base.users(), isConstantOffset) < kFewestAccesses) continue;
    auto* hidden = new llvm::FreezeInst(&base, "", std::next(base.getIterator()));
    base.replaceUsesWithIf(hidden, [&](const llvm::Use& use) { return use.getUser() != hidden; });
  }
}

}  // namespace

void shareTileAddresses(Builder& builder) {
  for (llvm::Function& function : builder.module()) hideTileAccesses(function);
}

}  // namespace tirc::x86
