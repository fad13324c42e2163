// The first packets of a loop's body wait for loads and the last ones store, so a short body wastes many.

#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/CFG.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/IntrinsicsHexagon.h>
#include <llvm/IR/PatternMatch.h>

#include "tirc/codegen/hexagon/registers.h"

namespace tirc::hexagon {
namespace {

namespace pm = llvm::PatternMatch;

/// In vector instructions: the whole of a reduction, and the body of a loop that stays one.
constexpr int64_t kLongestReduction = 1024;
constexpr int64_t kLongestBody = 256;
/// With more, LLVM no longer finds that the copies share their pointers.
constexpr int64_t kMostCopies = 16;
/// A scalar reduction of so few instructions gets up to as many copies.
constexpr int64_t kShortScalarLoop = 8;

bool isLoop(const llvm::BasicBlock& block) { return llvm::is_contained(llvm::successors(&block), &block); }

int vectorInstructionsIn(const llvm::BasicBlock& block) {
  return llvm::count_if(block, [](const llvm::Instruction& instruction) {
    const bool isHalfOfPair =
        pm::match(&instruction, pm::m_CombineOr(pm::m_Intrinsic<llvm::Intrinsic::hexagon_V6_lo_128B>(),
                                                pm::m_Intrinsic<llvm::Intrinsic::hexagon_V6_hi_128B>()));
    return instruction.getType()->isVectorTy() && !isHalfOfPair &&
           llvm::isa<llvm::CallInst, llvm::LoadInst, llvm::BinaryOperator>(instruction);
  });
}

/// The iterations of a loop that counts between constants, and otherwise 0.
int64_t tripsOf(const llvm::BasicBlock& loop) {
  llvm::Value* counter = nullptr;
  const llvm::APInt* end = nullptr;
  const auto test = pm::m_SpecificICmp(llvm::ICmpInst::ICMP_NE, pm::m_Add(pm::m_Value(counter), pm::m_One()),
                                       pm::m_APInt(end));
  if (!pm::match(loop.getTerminator()->getOperand(0), test)) return 0;
  const auto* phi = llvm::dyn_cast<llvm::PHINode>(counter);
  if (!phi || phi->getParent() != &loop) return 0;
  const auto begin = splatConstant(phi->getIncomingValue(phi->getIncomingBlock(0) == &loop ? 1 : 0));
  return begin ? end->getSExtValue() - *begin : 0;
}

int64_t copiesOf(const llvm::BasicBlock& loop) {
  const int64_t trips = tripsOf(loop);
  const int64_t size = vectorInstructionsIn(loop);
  const bool isReduction =
      llvm::none_of(loop, [](const llvm::Instruction& x) { return x.mayWriteToMemory(); });
  // With no loop left, a reduction needs no zeros to start from, and overlaps the stores of its results.
  if (size > 0 && isReduction && trips * size <= kLongestReduction) return trips;
  int64_t copies = size > 0                                         ? kLongestBody / size
                   : isReduction && loop.size() <= kShortScalarLoop ? kShortScalarLoop
                                                                    : 1;
  copies = std::min({copies, trips, kMostCopies});
  while (copies > 1 && trips % copies != 0) --copies;
  return copies;
}

}  // namespace

void chooseUnrolling(Builder& builder, llvm::Function& function) {
  llvm::LLVMContext& context = function.getContext();
  for (llvm::BasicBlock& block : function) {
    const int64_t copies = isLoop(block) ? copiesOf(block) : 1;
    if (copies < 2) continue;
    llvm::MDNode* count =
        llvm::MDNode::get(context, {llvm::MDString::get(context, "llvm.loop.unroll.count"),
                                    llvm::ConstantAsMetadata::get(builder.state().ir.getInt32(copies))});
    block.getTerminator()->setMetadata(llvm::LLVMContext::MD_loop,
                                       llvm::makePostTransformationMetadata(context, nullptr, {}, {count}));
  }
}

void dropZeroSums(Builder& builder, llvm::Function& function) {
  for (llvm::Instruction& instruction : llvm::instructions(function)) {
    const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction);
    llvm::StringRef name = call ? call->getCalledFunction()->getName() : "";
    if (!name.contains("mp") || !name.consume_back(".acc.128B") ||
        !pm::match(call->getArgOperand(0), pm::m_Zero()))
      continue;
    builder.state().ir.SetInsertPoint(&instruction);
    Builder::Values operands;
    for (llvm::Value* operand : llvm::drop_begin(call->args())) operands.push_back(wrap(builder, operand));
    if (const Value product =
            builder.tryIntrinsic(name.str() + ".128B", wrap(builder, &instruction).type, operands))
      instruction.replaceAllUsesWith(product.raw);
  }
}

}  // namespace tirc::hexagon
