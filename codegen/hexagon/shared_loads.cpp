// An unaligned load fills both memory slots of a packet, while `valign` of two registers takes neither.

#include <llvm/ADT/MapVector.h>
#include <llvm/Analysis/ValueTracking.h>

#include <map>

#include "tirc/codegen/builder/lanes.h"
#include "tirc/codegen/hexagon/vectors.h"

namespace tirc::hexagon {
namespace {

const llvm::MDNode* aliasClassOf(const llvm::Instruction& access) {
  return access.getMetadata(llvm::LLVMContext::MD_tbaa);
}

/// Loads from one address plus constants, in the block's order, each with its constant.
using Loads = std::vector<std::pair<llvm::LoadInst*, int64_t>>;

void share(Builder& builder, llvm::Value* base, const Loads& loads) {
  std::map<int64_t, int> alignments;
  for (const auto& [load, offset] : loads) {
    for (int at = 0; at < integerLanes(load) * laneBits(load) / 8; at += kVectorBytes) {
      alignments[offset + at] = std::min<int>(load->getAlign().value(), kVectorBytes);
    }
  }
  // The registers a whole number of vectors from the first are loaded, and the others cut from those if they
  // can be.
  const int64_t first = alignments.begin()->first;
  const auto loadAt = [&](int64_t offset) {
    const Value address = builder.advance({&builder, base, kHandle}, builder.index(offset));
    const Value bytes = builder.load(kInt8.withLanes(kVectorBytes), {address, alignments[offset]});
    llvm::cast<llvm::LoadInst>(bytes.raw)->copyMetadata(*loads[0].first, llvm::LLVMContext::MD_tbaa);
    return bytes;
  };
  const auto registerAt = [&](int64_t offset) {
    const int shift = (offset - first) % kVectorBytes;
    const int64_t below = offset - shift;
    const bool isBetween =
        shift != 0 && alignments.contains(below) && alignments.contains(below + kVectorBytes);
    if (!isBetween || alignments[offset] == kVectorBytes) return loadAt(offset);
    return hvx("valignb", kInt8, 1, {loadAt(below + kVectorBytes), loadAt(below), builder.integer(shift)});
  };
  for (const auto& [load, offset] : loads) {
    builder.state().ir.SetInsertPoint(load);
    const DType type = wrap(builder, load).type;
    Builder::Values registers;
    for (int at = 0; at < type.bytes(); at += kVectorBytes)
      registers.push_back(reinterpret(type, registerAt(offset + at)));
    load->replaceAllUsesWith(concat(registers).raw);
  }
}

}  // namespace

void shareLoads(Builder& builder, llvm::Function& function) {
  for (llvm::BasicBlock& block : function) {
    llvm::DenseSet<const llvm::MDNode*> written;
    llvm::MapVector<llvm::Value*, Loads> groups;
    for (llvm::Instruction& instruction : block) {
      if (instruction.mayWriteToMemory()) written.insert(aliasClassOf(instruction));
      auto* load = llvm::dyn_cast<llvm::LoadInst>(&instruction);
      if (!load || !aliasClassOf(*load) || integerLanes(load) == 0) continue;
      if (integerLanes(load) * laneBits(load) / 8 % kVectorBytes != 0) continue;
      int64_t offset = 0;
      llvm::Value* base =
          llvm::GetPointerBaseWithConstantOffset(load->getPointerOperand(), offset, function.getDataLayout());
      groups[base].emplace_back(load, offset);
    }
    for (const auto& [base, loads] : groups) {
      const bool isStable = !written.contains(nullptr) && !written.contains(aliasClassOf(*loads[0].first));
      const auto isUnaligned = [](const auto& entry) { return entry.first->getAlign() < kVectorBytes; };
      if (isStable && loads.size() > 1 && llvm::any_of(loads, isUnaligned)) share(builder, base, loads);
    }
  }
}

}  // namespace tirc::hexagon
