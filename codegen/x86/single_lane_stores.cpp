// LLVM 22 folds a truncation into an AVX-512 masked store. If the mask then has one lane, it makes a scalar
// store of the untruncated lane, which overwrites what follows. Such stores never reach it.

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>

#include "tirc/codegen/x86/backend.h"

namespace tirc::x86 {
namespace {

std::optional<unsigned> onlyLaneOf(llvm::Value* mask) {
  const auto* lanes = llvm::dyn_cast<llvm::Constant>(mask);
  if (!lanes) return std::nullopt;
  std::optional<unsigned> only;
  for (unsigned lane = 0; const llvm::Constant* bit = lanes->getAggregateElement(lane); ++lane) {
    if (!bit->isOneValue()) continue;
    if (only) return std::nullopt;
    only = lane;
  }
  return only;
}

void storeLaneAlone(llvm::IntrinsicInst& store, unsigned lane) {
  llvm::IRBuilder<> ir(&store);
  llvm::Value* value = ir.CreateExtractElement(store.getArgOperand(0), lane);
  llvm::Value* address = ir.CreateConstGEP1_32(value->getType(), store.getArgOperand(1), lane);
  ir.CreateAlignedStore(value, address, llvm::Align(1))->setAAMetadata(store.getAAMetadata());
  store.eraseFromParent();
}

}  // namespace

void scalarizeSingleLaneStores(Builder& builder) {
  for (llvm::Function& function : builder.module()) {
    for (llvm::Instruction& instruction : llvm::make_early_inc_range(llvm::instructions(function))) {
      auto* store = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction);
      if (!store || store->getIntrinsicID() != llvm::Intrinsic::masked_store) continue;
      if (const std::optional<unsigned> lane = onlyLaneOf(store->getArgOperand(2)))
        storeLaneAlone(*store, *lane);
    }
  }
}

}  // namespace tirc::x86
