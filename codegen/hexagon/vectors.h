#pragma once

// What the passes over optimised LLVM IR share.

#include <optional>

#include "tirc/codegen/builder/state.h"
#include "tirc/codegen/hexagon/backend.h"

namespace tirc::hexagon {

inline int lanesOf(const llvm::Value* vector) {
  return llvm::cast<llvm::FixedVectorType>(vector->getType())->getNumElements();
}
inline int laneBits(const llvm::Value* value) { return value->getType()->getScalarSizeInBits(); }

/// The lanes of a vector of 8-, 16- or 32-bit integers, and 0 for anything else.
inline int integerLanes(const llvm::Value* value) {
  const auto* type = llvm::dyn_cast<llvm::FixedVectorType>(value->getType());
  const bool isInteger = type && type->isIntOrIntVectorTy() && laneBits(value) >= 8 && laneBits(value) <= 32;
  return isInteger ? type->getNumElements() : 0;
}

/// `value` must be an integer or a vector of them.
inline Value wrap(Builder& builder, llvm::Value* value, bool isSigned = true) {
  const auto* type = llvm::dyn_cast<llvm::FixedVectorType>(value->getType());
  return {&builder, value,
          (isSigned ? kInt8 : kUInt8).withBits(laneBits(value)).withLanes(type ? type->getNumElements() : 1)};
}

/// How an intrinsic's name spells a lane's type: "ub", "h" and so on.
inline std::string suffixOf(DType type) {
  return std::string(type.isSigned() ? "" : "u") + (type.bits == 8 ? "b" : type.bits == 16 ? "h" : "w");
}

/// The operand of a sign or zero extension, typed by which it is, or null.
Value extendedFrom(Builder& builder, llvm::Value* value);
std::optional<int64_t> splatConstant(const llvm::Value* value);

struct Bounds {
  int64_t low;
  int64_t high;

  bool fit(DType type) const {
    const int64_t half = int64_t{1} << (type.bits - 1);
    return type.isSigned() ? low >= -half && high < half : low >= 0 && high < 2 * half;
  }
};
/// Bounds on the lanes, read as signed or as unsigned numbers.
Bounds boundsOf(const llvm::Value* value, bool isSigned = true);

/// `min(max(value, low), high)`, with either or both left out.
struct Clamp {
  llvm::Value* value;
  Bounds limits;

  /// Whether it equals saturating `value` to the type.
  bool saturatesTo(DType type) const;
};
Clamp clampOf(llvm::Value* value);

/// Raises the alignment of each access to what its address certainly has.
void proveAlignment(Builder& builder, llvm::Function& function);
/// Compares and converts vectors of floats in integer instructions.
void expandFloats(Builder& builder, llvm::Function& function);
/// Computes in 16 bits what cannot leave them, and finds averages and saturating sums.
void narrowArithmetic(Builder& builder, llvm::Function& function);
/// Selects the widening and narrowing instructions, which keep even and odd lanes in separate registers.
void selectWidening(Builder& builder, llvm::Function& function);
/// Takes an unaligned vector out of its neighbours in registers, where a stencil has loaded them.
void shareLoads(Builder& builder, llvm::Function& function);
/// Leaves no vector but whole registers.
void legalizeVectors(Builder& builder, llvm::Function& function);
/// Marks short vector loops for LLVM's unroller.
void chooseUnrolling(Builder& builder, llvm::Function& function);
/// A multiply-accumulate onto zero becomes a multiply.
void dropZeroSums(Builder& builder, llvm::Function& function);
/// Gives runs of vector accesses an address register from which all are in reach.
void shortenOffsets(Builder& builder, llvm::Function& function);

}  // namespace tirc::hexagon
