#pragma once

#include <unordered_map>

#include "tirc/codegen/builder/builder.h"
#include "tirc/codegen/emit/accesses.h"
#include "tirc/codegen/emit/nan_analysis.h"

namespace tirc {

/// The memory that a buffer and its views share.
struct Storage {
  /// For a chunk table, the address of the table.
  Value data;
  int aliasClass = 0;
  int tableAliasClass = 0;
  bool isChunkTable = false;
  int chunkAlignment = 1;
  /// The size of a stack slot, and whether it was declared inside a parallel loop.
  int64_t stackBytes = 0;
  bool isInTask = false;
};

/// Emits the expressions of one function, and its stores, over the variables and buffers that are bound.
class ExprEmitter {
 public:
  ExprEmitter(Builder& builder, const Function& function);

  /// Gives a variable its value. `asIndex` is the same value as wide as a pointer, where that is at hand.
  void bind(const Var& var, Value value, Value asIndex = {});
  void define(const Var& var, const Expr& value);
  bool isBound(const Var& var) const { return variables_.contains(var); }
  /// Gives a buffer memory of its own, in a new alias class.
  void place(const Buffer& buffer, Storage storage);
  void placeView(const Buffer& view, const Buffer& source) { storage_[view] = storage_.at(source); }
  void setInTask(bool isInTask) { isInTask_ = isInTask; }

  Value emit(const Expr& expr);
  /// An integer that never overflows, as wide as a pointer.
  Value emitIndex(const Expr& expr);
  void emitStore(const Store& store);

 private:
  struct Variable {
    Value value;
    Value asIndex;
    /// Whether `asIndex` was computed without wrapping, so that it equals `value` only as part of an index.
    bool isSum = false;
  };
  /// An index as `varying + constant`, so that neighbouring accesses share one address computation.
  struct Offset {
    Value varying;
    int64_t constant = 0;
  };

  Value valueOf(const Expr& expr);
  std::vector<Value> valuesOf(const std::vector<Expr>& exprs, size_t first = 0);
  /// For code that not every later use comes after, such as one arm of a branch.
  Value valueInOwnScope(const Expr& expr);
  Value compute(const Expr& expr);
  Value computeCall(const Expr& expr);
  Value computeExtremum(const Expr& expr);
  Value computeReduction(const Expr& expr);
  Value computeRamp(const Expr& expr);
  Value computeShuffle(const Expr& expr);
  Value computeReinterpret(const Expr& expr);
  Value callOut(const Expr& expr);

  Offset offsetOf(const Expr& index);
  Value indexOf(const Expr& index);
  Value addressOf(Value base, const Expr& index, DType element);
  LaneAddresses locate(const Buffer& buffer, const std::vector<Expr>& indices, const Expr& mask);
  Value read(const Load& access);
  Value addressOf(const Expr& access);

  Builder& builder_;
  const Function& function_;
  NanAnalysis nans_;
  VarMap<Variable> variables_;
  BufferMap<Storage> storage_;
  int aliasClasses_ = 0;
  bool isInTask_ = false;
  /// The values of the nodes seen in the current statement. Each entry keeps its node alive.
  std::unordered_map<const ExprNode*, std::pair<Expr, Value>> known_;
};

}  // namespace tirc
