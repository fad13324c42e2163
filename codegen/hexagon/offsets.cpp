// A vector access reaches 8 vectors down and 7 up from its address register. LLVM computes each address
// beyond that on its own, and hoists them all out of the loop until the registers spill.

#include <llvm/ADT/MapVector.h>
#include <llvm/Analysis/ValueTracking.h>

#include <map>

#include "tirc/codegen/hexagon/vectors.h"

namespace tirc::hexagon {
namespace {

constexpr int64_t kReach = 8 * kVectorBytes;
/// For fewer accesses, a register of their own saves nothing.
constexpr size_t kFewestSharers = 6;

/// Accesses at whole vectors from one address, in the block's order, each with its offset.
using Accesses = std::vector<std::pair<llvm::Instruction*, int64_t>>;

void rebase(Builder& builder, llvm::Value* base, const Accesses& accesses) {
  const auto [lowest, highest] = std::minmax_element(accesses.begin(), accesses.end(), llvm::less_second());
  // LLVM places a pointer that moves with the loop well by itself, if one is enough.
  const auto* step = llvm::dyn_cast<llvm::GetElementPtrInst>(base);
  const bool isMoving = step && step->getParent() == lowest->first->getParent();
  if (isMoving ? highest->second - lowest->second < 2 * kReach
               : lowest->second >= -kReach && highest->second < kReach)
    return;
  std::map<int64_t, Accesses> windows;
  for (const auto& entry : accesses) windows[(entry.second - lowest->second) / (2 * kReach)].push_back(entry);
  for (const auto& [window, members] : windows) {
    if (members.size() < kFewestSharers) continue;
    const int64_t middle = lowest->second + (2 * window + 1) * kReach;
    builder.state().ir.SetInsertPoint(members.front().first);
    // As an intrinsic, the sum is not folded back into each address.
    const Value sum =
        builder.intrinsic("llvm.hexagon.A2.addi", kInt32,
                          {convert(kInt32, {&builder, base, kHandle}), builder.integer(middle)});
    const Value pointer = convert(kHandle, sum);
    for (const auto& [access, offset] : members) {
      access->setOperand(llvm::isa<llvm::LoadInst>(access) ? 0 : 1,
                         builder.advance(pointer, builder.index(offset - middle)).raw);
    }
  }
}

}  // namespace

void shortenOffsets(Builder& builder, llvm::Function& function) {
  for (llvm::BasicBlock& block : function) {
    llvm::MapVector<std::pair<llvm::Value*, int>, Accesses> groups;
    for (llvm::Instruction& access : block) {
      llvm::Value* pointer = llvm::getLoadStorePointerOperand(&access);
      if (!pointer || !llvm::getLoadStoreType(&access)->isVectorTy()) continue;
      int64_t offset = 0;
      llvm::Value* base = llvm::GetPointerBaseWithConstantOffset(pointer, offset, function.getDataLayout());
      groups[{base, offset & (kVectorBytes - 1)}].emplace_back(&access, offset);
    }
    for (const auto& [key, accesses] : groups) rebase(builder, key.first, accesses);
  }
}

}  // namespace tirc::hexagon
