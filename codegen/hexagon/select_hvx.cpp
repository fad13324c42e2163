#include <llvm/IR/CFG.h>
#include <llvm/IR/InstIterator.h>

#include "tirc/codegen/hexagon/vectors.h"
#include "tirc/codegen/native/machine_code.h"

namespace tirc::hexagon {
namespace {

/// LLVM may put a scalar store in one packet with an earlier vector store to the same bytes, and the vector
/// then lands last. It keeps volatile stores in order, and takes a masked one for volatile.
void orderStores(Builder& /*builder*/, llvm::Function& function) {
  llvm::DenseSet<const llvm::MDNode*> vectorClasses;
  std::vector<llvm::StoreInst*> scalarStores;
  for (llvm::Instruction& instruction : llvm::instructions(function)) {
    auto* store = llvm::dyn_cast<llvm::StoreInst>(&instruction);
    if (!store) continue;
    if (store->getValueOperand()->getType()->isVectorTy()) {
      vectorClasses.insert(store->getMetadata(llvm::LLVMContext::MD_tbaa));
    } else {
      scalarStores.push_back(store);
    }
  }
  for (llvm::StoreInst* store : scalarStores) {
    if (vectorClasses.contains(store->getMetadata(llvm::LLVMContext::MD_tbaa))) store->setVolatile(true);
  }
}

/// Software pipelining takes long, and pays only in a short loop of vector instructions.
void limitPipelining(llvm::Function& function) {
  constexpr size_t kLongestLoop = 200;
  llvm::LLVMContext& context = function.getContext();
  for (llvm::BasicBlock& block : function) {
    const auto isVector = [](const llvm::Instruction& x) { return x.getType()->isVectorTy(); };
    if (block.size() <= kLongestLoop && llvm::any_of(block, isVector)) continue;
    if (!llvm::is_contained(llvm::successors(&block), &block)) continue;
    llvm::Metadata* option[] = {llvm::MDString::get(context, "llvm.loop.pipeline.disable"),
                                llvm::ConstantAsMetadata::get(llvm::ConstantInt::getTrue(context))};
    llvm::MDNode* loop = llvm::MDNode::getDistinct(context, {nullptr, llvm::MDNode::get(context, option)});
    loop->replaceOperandWith(0, loop);
    block.getTerminator()->setMetadata(llvm::LLVMContext::MD_loop, loop);
  }
}

}  // namespace

void selectHvx(Builder& builder) {
  // Averages and saturating sums show only once their operands have been narrowed.
  for (const auto pass :
       {narrowArithmetic, narrowArithmetic, selectWidening, shareLoads, legalizeVectors, orderStores}) {
    for (llvm::Function& function : builder.module()) {
      if (!function.isDeclaration()) pass(builder, function);
    }
    runPasses(builder, "early-cse,adce");
  }
  runPasses(builder, "loop-mssa(licm),simplifycfg");
  for (llvm::Function& function : builder.module()) limitPipelining(function);
}

}  // namespace tirc::hexagon
