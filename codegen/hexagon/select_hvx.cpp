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

}  // namespace

void selectHvx(Builder& builder) {
  const auto run = [&](void (*pass)(Builder&, llvm::Function&),
                       std::string_view afterwards = "early-cse,adce") {
    for (llvm::Function& function : builder.module()) {
      if (!function.isDeclaration()) pass(builder, function);
    }
    if (!afterwards.empty()) runPasses(builder, afterwards);
  };
  run(proveAlignment, "");
  // Averages and saturating sums show only once their operands have been narrowed.
  run(narrowArithmetic);
  run(narrowArithmetic);
  run(selectWidening);
  run(shareLoads);
  run(legalizeVectors, "early-cse,adce,loop-mssa(licm),simplifycfg");
  run(chooseUnrolling, "loop-unroll<no-partial;no-peeling;no-runtime;no-upperbound>,simplifycfg,early-cse");
  run(dropZeroSums, "adce");
  run(shortenOffsets, "adce");
  run(orderStores, "");
}

}  // namespace tirc::hexagon
