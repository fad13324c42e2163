// An aligned vector access takes one memory slot and any other takes both. LLVM's own proof gives up on
// addresses that are more than a few operations deep.

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>

#include <bit>

#include "tirc/codegen/hexagon/vectors.h"

namespace tirc::hexagon {
namespace {

using llvm::Instruction;

constexpr int kEnough = std::countr_zero<unsigned>(kVectorBytes);

/// How many of the low bits of integers and pointers are zero.
class LowZeros {
 public:
  /// An assumed alignment is checked before the pointer's first use.
  explicit LowZeros(llvm::Function& function) : layout_(function.getDataLayout()) {
    for (Instruction& instruction : llvm::instructions(function)) {
      const auto* assumption = llvm::dyn_cast<llvm::AssumeInst>(&instruction);
      if (const auto claim = assumption ? assumption->getOperandBundle("align") : std::nullopt)
        known_[claim->Inputs[0]] = of(claim->Inputs[1]);
    }
  }

  int of(const llvm::Value* value) {
    if (const auto found = known_.find(value); found != known_.end()) return found->second;
    const int zeros = std::min(compute(value), kEnough);
    return known_[value] = zeros;
  }

 private:
  int compute(const llvm::Value* value) {
    if (const auto* number = llvm::dyn_cast<llvm::ConstantInt>(value))
      return number->getValue().countr_zero();
    const auto* user = llvm::dyn_cast<llvm::Operator>(value);
    const auto operand = [&](int index) { return of(user->getOperand(index)); };
    if (llvm::isa<llvm::MinMaxIntrinsic>(value)) return std::min(operand(0), operand(1));
    switch (user ? user->getOpcode() : 0) {
      case Instruction::Add:
      case Instruction::Sub:
      case Instruction::Or: return std::min(operand(0), operand(1));
      case Instruction::Select: return std::min(operand(1), operand(2));
      case Instruction::Mul: return operand(0) + operand(1);
      case Instruction::And: return std::max(operand(0), operand(1));
      case Instruction::Shl: return operand(0) + (splatConstant(user->getOperand(1)).value_or(0) & 31);
      case Instruction::SExt:
      case Instruction::ZExt:
      case Instruction::Trunc: return operand(0);
      case Instruction::GetElementPtr: return ofAddress(*llvm::cast<llvm::GEPOperator>(user));
      default: return value->getType()->isPointerTy() ? llvm::Log2(value->getPointerAlignment(layout_)) : 0;
    }
  }

  int ofAddress(const llvm::GEPOperator& address) {
    if (address.getNumIndices() != 1) return 0;
    const uint64_t step = layout_.getTypeAllocSize(address.getSourceElementType());
    return std::min(of(address.getPointerOperand()), of(address.getOperand(1)) + std::countr_zero(step));
  }

  const llvm::DataLayout& layout_;
  llvm::DenseMap<const llvm::Value*, int> known_;
};

}  // namespace

void proveAlignment(Builder& /*builder*/, llvm::Function& function) {
  LowZeros zeros(function);
  for (Instruction& access : llvm::instructions(function)) {
    const auto proved = [&](const llvm::Value* pointer, llvm::Align claimed) {
      return std::max(claimed, llvm::Align(1 << zeros.of(pointer)));
    };
    auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&access);
    const llvm::Intrinsic::ID id = call ? call->getIntrinsicID() : llvm::Intrinsic::not_intrinsic;
    if (const llvm::Value* pointer = llvm::getLoadStorePointerOperand(&access)) {
      llvm::setLoadStoreAlignment(&access, proved(pointer, llvm::getLoadStoreAlignment(&access)));
    } else if (id == llvm::Intrinsic::masked_load || id == llvm::Intrinsic::masked_store) {
      const int position = id == llvm::Intrinsic::masked_load ? 0 : 1;
      const llvm::Align alignment =
          proved(call->getArgOperand(position), call->getParamAlign(position).valueOrOne());
      call->addParamAttr(position, llvm::Attribute::getWithAlignment(function.getContext(), alignment));
    }
  }
}

}  // namespace tirc::hexagon
