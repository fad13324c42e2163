#include <llvm/IR/InstIterator.h>
#include <llvm/Support/Regex.h>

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

/// LLVM ends the process at an intrinsic that the processor lacks.
void checkIntrinsics(Builder& builder) {
  static const llvm::Regex kSinceV68(R"(\.(hf|sf|qf16|qf32|bf)\.|v6mpy)");
  static const llvm::Regex kSinceV69(R"(\.(vasrv|vmpyuhvs))");
  for (const llvm::Function& function : builder.module()) {
    const llvm::StringRef name = function.getName();
    const bool isVector = name.starts_with("llvm.hexagon.V6.");
    const bool isOurs = name.starts_with("llvm.hexagon.") && (!isVector || name.ends_with(".128B"));
    const int since = !isVector ? 0 : kSinceV69.match(name) ? 69 : kSinceV68.match(name) ? 68 : 0;
    if (!function.isTargetIntrinsic() || (isOurs && since <= versionOf(builder.target()))) continue;
    Error refusal = error("cannot-compile", "{} has no `{}`", builder.target().name, name.str());
    if (isOurs)
      throw std::move(refusal).note(
          fmt::format("it came with v{}, and QEMU runs every kernel as v{}", since, kEmulatedVersion));
    throw refusal;
  }
}

}  // namespace

void selectHvx(Builder& builder) {
  checkIntrinsics(builder);
  const auto run = [&](void (*pass)(Builder&, llvm::Function&),
                       std::string_view afterwards = "early-cse,adce") {
    for (llvm::Function& function : builder.module()) {
      if (!function.isDeclaration()) pass(builder, function);
    }
    if (!afterwards.empty()) runPasses(builder, afterwards);
  };
  run(proveAlignment, "");
  run(expandFloats, "adce");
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
