#pragma once

#include <llvm/ADT/DenseMap.h>

#include "tirc/codegen/hexagon/registers.h"

namespace tirc::hexagon {

/// What stands for each of a function's vectors: whole registers, or a scalar for each lane. Either form is
/// made from the other on demand, and shuffles and insertions are followed to the lanes that they pick.
class VectorParts {
 public:
  using Scalars = std::vector<llvm::Value*>;

  explicit VectorParts(Builder& builder) : builder_(builder), ir_(builder.state().ir) {}

  /// The parts of an instruction must have been computed before it.
  void define(llvm::Value* vector, Builder::Values registers, int bits);
  void define(llvm::Value* vector, Scalars lanes);

  /// The width of a lane in memory. For bools, it is the width of the masks that are nearest to hand.
  int bitsOf(llvm::Value* vector) const;
  /// Only bools can be had in another width than their own.
  Builder::Values registersOf(llvm::Value* vector, int bits);
  llvm::Value* laneOf(llvm::Value* vector, int lane);

  /// The bits of a scalar or of a vector that is not of bools, and the scalar at a bit offset in such words.
  Builder::Values wordsOf(llvm::Value* value);
  llvm::Value* scalarIn(Callback<Value(int)> wordAt, int offset, llvm::Type* type);

 private:
  struct Defined {
    Builder::Values registers;
    int bits = 0;
    Scalars lanes;
  };

  /// A lane of a defined vector, or a scalar. The value is null for a lane that nobody reads.
  struct Origin {
    llvm::Value* value = nullptr;
    int lane = -1;
  };
  Origin originOf(llvm::Value* vector, int lane) const;

  /// A scalar's bits as an integer of `bits`.
  Value integerOf(llvm::Value* scalar, int bits);
  Builder::Values packWords(const Scalars& scalars, int bits);
  Value assemble(llvm::Value* vector, int firstLane, int bits);

  Builder& builder_;
  llvm::IRBuilder<>& ir_;
  llvm::DenseMap<llvm::Value*, Defined> defined_;
  llvm::DenseMap<std::pair<llvm::Value*, int>, Builder::Values> made_;
};

}  // namespace tirc::hexagon
