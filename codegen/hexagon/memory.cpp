// HVX masks only stores, and only aligned ones. An aligned block lies within one page, so a block that holds
// a byte of the access can be read whole.

#include <llvm/IR/IntrinsicsHexagon.h>

#include "tirc/codegen/hexagon/registers.h"

namespace tirc::hexagon {
namespace {

/// An aligned block to access, and the bytes of it that are on.
struct Block {
  Value address;
  Value mask;
};

Value blockAt(Value number) { return convert(kHandle, number & -kVectorBytes); }

/// `x` moved up by the address's distance from a block, with `below` moving in.
Value movedUp(Value x, Value below, Value number) { return onRegisters("vlalignb", {x, below, number}); }

/// The bitwise or of a register's words.
Value unionOfWords(Value reg) {
  Builder& builder = *reg.builder;
  for (int bytes = kVectorBytes / 2; bytes >= 4; bytes /= 2)
    reg = onRegisters("vor", {reg, onRegisters("vror", {reg, builder.integer(bytes)})});
  return wordOfRegister(reg, builder.integer(0));
}

/// Sends the blocks with no byte on to the stack, since they may lie outside any mapping.
void divertIdleBlocks(std::vector<Block>& blocks) {
  Builder& builder = *blocks[0].mask.builder;
  const auto flagOf = [&](size_t block) { return builder.integer(0x01010101 << block); };
  Value flags;
  for (size_t block = 0; block < blocks.size(); ++block) {
    const Value flag = onRegisters("vand", {blocks[block].mask, splatRegister(flagOf(block))});
    flags = flags ? onRegisters("vor", {flags, flag}) : flag;
  }
  const Value found = unionOfWords(flags);
  const Value spare = builder.stackSlot(kVectorBytes, kVectorBytes);
  for (size_t block = 0; block < blocks.size(); ++block)
    blocks[block].address = select(ne(found & flagOf(block), 0), blocks[block].address, spare);
}

/// The one or two blocks of a masked access, and none if no byte is on.
std::vector<Block> blocksOf(const RegisterAccess& access) {
  const Value number = convert(kInt32, access.address);
  const Value mask = access.mask;
  const std::optional<Bytes> known = bytesOfConstant(mask);
  int first = 0;
  int last = kVectorBytes - 1;
  while (known && first <= last && (*known)[first] == 0) ++first;
  while (known && first <= last && (*known)[last] == 0) --last;
  if (first > last) return {};
  std::vector<Block> blocks;
  if (access.alignment == kVectorBytes) {
    blocks = {{access.address, mask}};
  } else if (first / access.alignment == last / access.alignment) {
    blocks = {{blockAt(number + first), movedUp(mask, mask, number)}};
  } else {
    blocks = {{blockAt(number + first), movedUp(mask, mask.like(0), number)},
              {blockAt(number + last), movedUp(mask.like(0), mask, number)}};
  }
  if (!known) divertIdleBlocks(blocks);
  return blocks;
}

bool isWhole(const RegisterAccess& access) {
  const auto* mask = llvm::dyn_cast<llvm::Constant>(access.mask.raw);
  return mask && mask->isAllOnesValue();
}

Value loadWhole(const RegisterAccess& access, Value address, int alignment) {
  const Value reg = address.builder->load(kRegister, {address, alignment});
  llvm::cast<llvm::LoadInst>(reg.raw)->setMetadata(llvm::LLVMContext::MD_tbaa, access.aliasClass);
  return reg;
}

}  // namespace

Value loadRegister(const RegisterAccess& access) {
  if (isWhole(access)) return loadWhole(access, access.address, access.alignment);
  Builder::Values read;
  for (const Block& block : blocksOf(access)) read.push_back(loadWhole(access, block.address, kVectorBytes));
  if (read.empty()) return access.mask.like(0);
  if (access.alignment == kVectorBytes) return read[0];
  return onRegisters("valignb", {read.back(), read.front(), convert(kInt32, access.address)});
}

void storeRegister(const RegisterAccess& access, Value reg) {
  llvm::IRBuilder<>& ir = reg.builder->state().ir;
  const auto classify = [&](llvm::Instruction* store) {
    store->setMetadata(llvm::LLVMContext::MD_tbaa, access.aliasClass);
  };
  if (isWhole(access))
    return classify(ir.CreateAlignedStore(reg.raw, access.address.raw, llvm::Align(access.alignment)));
  if (access.alignment < kVectorBytes) reg = movedUp(reg, reg, convert(kInt32, access.address));
  for (const Block& block : blocksOf(access)) {
    classify(ir.CreateIntrinsic(llvm::Intrinsic::hexagon_V6_vS32b_qpred_ai_128B,
                                {predicateOf(block.mask).raw, block.address.raw, reg.raw}));
  }
}

}  // namespace tirc::hexagon
