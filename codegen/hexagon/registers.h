#pragma once

// Operations on whole HVX registers. A register is an int32x32 whatever its lanes mean, and a mask is a
// register whose lanes are all ones or all zeros.

#include <array>

#include "tirc/codegen/hexagon/vectors.h"

namespace tirc::hexagon {

inline const DType kRegister = kInt32.withLanes(kWordLanes);
inline const DType kPredicate = kBool.withLanes(kVectorBytes);

using Bytes = std::array<uint8_t, kVectorBytes>;
/// The low register and the high one.
using Pair = Builder::Values;

inline Value onRegisters(std::string_view name, const Builder::Values& arguments) {
  return hvx(name, kInt32, 1, arguments);
}
Pair halvesOf(Value pair);
Value pairOf(Value low, Value high);
inline Pair intoPair(std::string_view name, const Builder::Values& arguments) {
  return halvesOf(hvx(name, kInt32, 2, arguments));
}
/// The arguments of the call to this HVX intrinsic that gives `value`, or none.
Builder::Values argumentsOf(std::string_view name, Value value);

Value constantRegister(Builder& builder, const Bytes& bytes);
std::optional<Bytes> bytesOfConstant(Value reg);
/// A register filled with an integer of 8, 16 or 32 bits.
Value splatRegister(Value scalar);
/// Up to 32 words at the start of a register, and the word at a byte offset.
Value registerOfWords(const Builder::Values& words);
Value wordOfRegister(Value reg, Value offset);

Value maskOf(Value predicate);
Value predicateOf(Value mask);
Value blend(Value mask, Value then, Value otherwise);

/// The same `lanes` lanes, in their order, extended or truncated from one width to another.
Builder::Values resizeLanes(Builder::Values registers, int lanes, int fromBits, int toBits, bool isSigned);

// shuffles.cpp

/// A byte of one of the registers that a shuffle reads. Register -1 is a byte that nobody reads.
struct Source {
  int reg = -1;
  int byte = 0;
};
using Sources = std::array<Source, kVectorBytes>;
Value shuffleBytes(const Sources& sources, const Builder::Values& registers);

// memory.cpp

/// The 128 bytes at an address, of which only the aligned blocks that hold a byte of the mask are touched.
struct RegisterAccess {
  Value address;
  int alignment = 1;
  llvm::MDNode* aliasClass = nullptr;
  Value mask;
};
/// The bytes that are off hold nothing.
Value loadRegister(const RegisterAccess& access);
void storeRegister(const RegisterAccess& access, Value reg);

// lanewise.cpp

/// What a lanewise instruction gives for one register of each operand, in lanes of `bits`. Null if HVX cannot
/// compute it.
Value applyLanewise(const llvm::Instruction& instruction, int bits, const Builder::Values& operands);

}  // namespace tirc::hexagon
