#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>

#include "tirc/codegen/builder/lanes.h"
#include "tirc/codegen/hexagon/vectors.h"
#include "tirc/codegen/native/machine_code.h"

namespace tirc::hexagon {
namespace {

int partialBytes(const llvm::Value* value) {
  const int bytes = integerLanes(value) * laneBits(value) / 8;
  return bytes >= kShortestVector && bytes % kVectorBytes != 0 ? bytes : 0;
}

/// The first `bytes` at `address`, at the start of a register, from only the aligned blocks that hold them.
Value readPart(Value address, int bytes, int alignment) {
  Builder& builder = *address.builder;
  const DType whole = kInt8.withLanes(kVectorBytes);
  if (alignment >= kVectorBytes) return builder.load(whole, {address, kVectorBytes});
  const Value number = convert(kInt32, address);
  const auto blockOf = [&](Value byte) { return builder.load(whole, {convert(kHandle, byte & -kVectorBytes), kVectorBytes}); };
  const Value first = blockOf(number);
  return hvx("valignb", kInt8, 1, {bytes <= alignment ? first : blockOf(number + (bytes - 1)), first, number});
}

/// Whole registers as they were, and then the part that is left.
void completeLoad(Builder& builder, llvm::LoadInst& load) {
  const int bytes = partialBytes(&load);
  const int wholeBytes = bytes / kVectorBytes * kVectorBytes;
  const int alignment = std::min<int>(load.getAlign().value(), kVectorBytes);
  const Value address{&builder, load.getPointerOperand(), kHandle};
  Builder::Values parts;
  if (wholeBytes > 0) parts.push_back(builder.load(kInt8.withLanes(wholeBytes), {address, alignment}));
  parts.push_back(readPart(builder.advance(address, builder.index(wholeBytes)), bytes - wholeBytes, alignment));
  const DType type = wrap(builder, &load).type;
  load.replaceAllUsesWith(slice(reinterpret(type, concat(parts)), 0, type.lanes).raw);
  load.eraseFromParent();
}

void completeStore(Builder& builder, llvm::StoreInst& store) {
  const Value value = wrap(builder, store.getValueOperand());
  const int lanes = kVectorBytes * 8 / value.type.bits;
  const int alignment = std::min<int>(store.getAlign().value(), kVectorBytes);
  for (int first = 0; first < value.lanes(); first += lanes) {
    const Value address = builder.advance({&builder, store.getPointerOperand(), kHandle}, builder.index(first), value.type.element());
    const int bytes = (value.lanes() - first) * value.type.bits / 8;
    const Value mask = bytes < kVectorBytes ? laneNumbers(builder, kUInt8.withLanes(kVectorBytes)) < bytes : Value();
    builder.store(reinterpret(kInt8, slice(value, first, lanes)), {address, alignment, 0, mask});
  }
  store.eraseFromParent();
}

/// Turns loads and stores of part of a register, which LLVM would take a lane at a time, into whole ones.
void completeAccesses(Builder& builder, llvm::Function& function) {
  for (llvm::Instruction& access : llvm::make_early_inc_range(llvm::instructions(function))) {
    builder.state().ir.SetInsertPoint(&access);
    if (auto* load = llvm::dyn_cast<llvm::LoadInst>(&access); load && partialBytes(load) > 0) {
      completeLoad(builder, *load);
    } else if (auto* store = llvm::dyn_cast<llvm::StoreInst>(&access); store && partialBytes(store->getValueOperand()) > 0) {
      completeStore(builder, *store);
    }
  }
}

/// LLVM would take a minimum or maximum of part of a register to the scalar unit.
void completeExtrema(Builder& builder, llvm::Function& function) {
  for (llvm::Instruction& instruction : llvm::instructions(function)) {
    const auto* extremum = llvm::dyn_cast<llvm::MinMaxIntrinsic>(&instruction);
    if (!extremum || partialBytes(extremum) == 0) continue;
    builder.state().ir.SetInsertPoint(&instruction);
    const int lanes = llvm::alignTo(partialBytes(extremum), kVectorBytes) * 8 / laneBits(extremum);
    const auto whole = [&](llvm::Value* x) { return slice(wrap(builder, x, extremum->isSigned()), 0, lanes); };
    const Value left = whole(extremum->getLHS());
    const Value result = tirc::instruction(extremum->isMin() ? Op::Min : Op::Max, left, whole(extremum->getRHS()));
    instruction.replaceAllUsesWith(slice(result, 0, integerLanes(extremum)).raw);
  }
}

/// LLVM may put a scalar store in one packet with an earlier vector store to the same bytes, and the vector
/// then lands last. It keeps a volatile store in order.
void orderStores(Builder& /*builder*/, llvm::Function& function) {
  llvm::DenseSet<const llvm::MDNode*> vectorClasses;
  std::vector<llvm::StoreInst*> scalarStores;
  for (llvm::Instruction& instruction : llvm::instructions(function)) {
    auto* store = llvm::dyn_cast<llvm::StoreInst>(&instruction);
    if (!store) continue;
    if (store->getValueOperand()->getType()->getPrimitiveSizeInBits() >= kShortestVector * 8) {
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
  // Averages and saturating sums show only once their operands have been narrowed.
  for (const auto pass : {narrowArithmetic, narrowArithmetic, selectWidening, orderStores, completeAccesses, completeExtrema, shareLoads, selectShuffles}) {
    for (llvm::Function& function : builder.module()) {
      if (!function.isDeclaration()) pass(builder, function);
    }
    runPasses(builder, "early-cse,adce");
  }
  runPasses(builder, "loop-mssa(licm)");
}

}  // namespace tirc::hexagon
