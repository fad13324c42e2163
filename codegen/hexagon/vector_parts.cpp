#include "tirc/codegen/hexagon/vector_parts.h"

#include <llvm/Analysis/ConstantFolding.h>

namespace tirc::hexagon {
namespace {

using Values = Builder::Values;

int bitsOfType(const llvm::Type* type) {
  return type->isPtrOrPtrVectorTy() ? 32 : type->getScalarSizeInBits();
}

/// The position of a value in a list, to which it is added if it is new.
template <class T>
int positionIn(std::vector<T>& list, const T& value) {
  const int position = llvm::find(list, value) - list.begin();
  if (position == list.size()) list.push_back(value);
  return position;
}

}  // namespace

void VectorParts::define(llvm::Value* vector, Values registers, int bits) {
  defined_[vector] = {.registers = std::move(registers), .bits = bits};
}

void VectorParts::define(llvm::Value* vector, Scalars lanes) {
  defined_[vector] = {.lanes = std::move(lanes)};
}

int VectorParts::bitsOf(llvm::Value* vector) const {
  if (laneBits(vector) != 1) return bitsOfType(vector->getType());
  const Origin first = originOf(vector, 0);
  return first.lane < 0 ? 8 : defined_.at(first.value).bits;
}

VectorParts::Origin VectorParts::originOf(llvm::Value* vector, int lane) const {
  while (lane >= 0) {
    if (const auto* shuffle = llvm::dyn_cast<llvm::ShuffleVectorInst>(vector)) {
      const int width = lanesOf(shuffle->getOperand(0));
      lane = shuffle->getMaskValue(lane);
      vector = shuffle->getOperand(lane >= width ? 1 : 0);
      if (lane >= width) lane -= width;
    } else if (const auto* insertion = llvm::dyn_cast<llvm::InsertElementInst>(vector)) {
      if (splatConstant(insertion->getOperand(2)).value() == lane) return {insertion->getOperand(1)};
      vector = insertion->getOperand(0);
    } else if (auto* constant = llvm::dyn_cast<llvm::Constant>(vector)) {
      if (llvm::isa<llvm::ConstantExpr>(constant))
        constant = llvm::ConstantFoldConstant(constant, builder_.module().getDataLayout());
      llvm::Constant* element = constant->getAggregateElement(lane);
      return {llvm::isa<llvm::UndefValue>(element) ? nullptr : element};
    } else {
      const Scalars& lanes = defined_.at(vector).lanes;
      return lanes.empty() ? Origin{vector, lane} : Origin{lanes[lane]};
    }
  }
  return {};
}

Value VectorParts::integerOf(llvm::Value* scalar, int bits) {
  llvm::Type* type = ir_.getIntNTy(bits);
  // A lane of unwritten memory must not spoil the word that it shares with others.
  if (llvm::isa<llvm::UndefValue>(scalar)) return wrap(builder_, llvm::Constant::getNullValue(type), false);
  if (!llvm::isa<llvm::Constant>(scalar) && bits < 32) scalar = ir_.CreateFreeze(scalar);
  return wrap(builder_,
              laneBits(scalar) == 1 ? ir_.CreateSExt(scalar, type) : ir_.CreateBitOrPointerCast(scalar, type),
              false);
}

Values VectorParts::packWords(const Scalars& scalars, int bits) {
  Values words;
  for (size_t lane = 0; lane < scalars.size(); ++lane) {
    llvm::Value* integer = bits > 64 ? scalars[lane] : integerOf(scalars[lane], bits).raw;
    for (int low = 0; low < bits; low += 32) {
      const Value word{
          &builder_,
          ir_.CreateZExtOrTrunc(low == 0 ? integer : ir_.CreateLShr(integer, low), ir_.getInt32Ty()), kInt32};
      const int shift = lane * bits % 32;
      if (shift == 0) {
        words.push_back(word);
      } else {
        words.back() = words.back() | (word << shift);
      }
    }
  }
  return words;
}

Value VectorParts::assemble(llvm::Value* vector, int firstLane, int bits) {
  // The constants and the other scalars each get a register, and those of other vectors follow.
  constexpr int kConstants = 0;
  constexpr int kScalars = 1;
  std::vector<std::pair<llvm::Value*, int>> parts(2);
  const int size = bits / 8;
  const int lanes = kVectorBytes / size;
  Sources sources;
  Bytes constants{};
  Scalars scalars;
  Scalars numbers;
  for (int lane = 0; lane < std::min(lanes, lanesOf(vector) - firstLane); ++lane) {
    const Origin origin = originOf(vector, firstLane + lane);
    if (!origin.value) continue;
    Source start{kConstants, lane * size};
    if (origin.lane >= 0) {
      start = {positionIn(parts, {origin.value, origin.lane / lanes}), origin.lane % lanes * size};
    } else if (llvm::isa<llvm::ConstantInt, llvm::ConstantFP>(origin.value)) {
      const uint64_t number =
          llvm::cast<llvm::ConstantInt>(integerOf(origin.value, bits).raw)->getZExtValue();
      for (int byte = 0; byte < size; ++byte) constants[lane * size + byte] = number >> (byte * 8);
      if (numbers.size() < 2) positionIn(numbers, origin.value);
    } else {
      start = {kScalars, positionIn(scalars, origin.value) * size};
    }
    for (int byte = 0; byte < size; ++byte) sources[lane * size + byte] = {start.reg, start.byte + byte};
  }
  const auto isSplat = [&](const Scalars& values) { return values.size() == 1 && bits <= 32; };
  Values registers(2, isSplat(numbers) ? splatRegister(integerOf(numbers[0], bits))
                                       : constantRegister(builder_, constants));
  if (scalars.empty() && parts.size() == 2) return registers[kConstants];
  if (isSplat(scalars)) {
    registers[kScalars] = splatRegister(integerOf(scalars[0], bits));
    for (int byte = 0; byte < kVectorBytes; ++byte) {
      if (sources[byte].reg == kScalars) sources[byte].byte = byte;
    }
  } else if (!scalars.empty()) {
    registers[kScalars] = registerOfWords(packWords(scalars, bits));
  }
  for (const auto& [source, index] : llvm::drop_begin(parts, 2))
    registers.push_back(registersOf(source, bits)[index]);
  return shuffleBytes(sources, registers);
}

Values VectorParts::registersOf(llvm::Value* vector, int bits) {
  const auto found = defined_.find(vector);
  const bool isInRegisters = found != defined_.end() && found->second.lanes.empty();
  if (isInRegisters && found->second.bits == bits) return found->second.registers;
  if (const auto made = made_.find({vector, bits}); made != made_.end()) return made->second;
  // What is made beside the vector's own instruction serves all of its users.
  const llvm::IRBuilderBase::InsertPointGuard guard(ir_);
  auto* instruction = llvm::dyn_cast<llvm::Instruction>(vector);
  if (instruction) {
    ir_.SetInsertPoint(llvm::isa<llvm::PHINode>(instruction) ? instruction->getParent()->getFirstInsertionPt()
                                                             : instruction->getIterator());
  }
  Values registers;
  if (isInRegisters) {
    registers = resizeLanes(found->second.registers, lanesOf(vector), found->second.bits, bits, true);
  } else {
    for (int lane = 0; lane < lanesOf(vector); lane += kVectorBytes * 8 / bits)
      registers.push_back(assemble(vector, lane, bits));
  }
  if (instruction) made_[{vector, bits}] = registers;
  return registers;
}

llvm::Value* VectorParts::laneOf(llvm::Value* vector, int lane) {
  const Origin origin = originOf(vector, lane);
  llvm::Type* type = vector->getType()->getScalarType();
  if (origin.lane < 0) return origin.value ? origin.value : llvm::Constant::getNullValue(type);
  const Defined& source = defined_.at(origin.value);
  const auto wordAt = [&](int word) {
    return wordOfRegister(source.registers[word / kWordLanes], builder_.integer(word % kWordLanes * 4));
  };
  return scalarIn(wordAt, origin.lane * source.bits, type);
}

Values VectorParts::wordsOf(llvm::Value* value) {
  const int bits = bitsOfType(value->getType());
  if (!value->getType()->isVectorTy()) return packWords({value}, bits);
  if (lanesOf(value) <= kMostScalarLanes) {
    Scalars lanes;
    for (int lane = 0; lane < lanesOf(value); ++lane) lanes.push_back(laneOf(value, lane));
    return packWords(lanes, bits);
  }
  const Values registers = registersOf(value, bits);
  Values words;
  for (int byte = 0; byte < lanesOf(value) * bits / 8; byte += 4)
    words.push_back(wordOfRegister(registers[byte / kVectorBytes], builder_.integer(byte % kVectorBytes)));
  return words;
}

llvm::Value* VectorParts::scalarIn(Callback<Value(int)> wordAt, int offset, llvm::Type* type) {
  const int bits = bitsOfType(type);
  llvm::Value* integer = nullptr;
  for (int low = 0; low < bits; low += 32) {
    const Value word = wordAt((offset + low) / 32);
    llvm::Value* part =
        ir_.CreateZExtOrTrunc((offset % 32 == 0 ? word : word >> offset % 32).raw, ir_.getIntNTy(bits));
    integer = integer ? ir_.CreateOr(integer, ir_.CreateShl(part, low)) : part;
  }
  return ir_.CreateBitOrPointerCast(integer, type);
}

}  // namespace tirc::hexagon
