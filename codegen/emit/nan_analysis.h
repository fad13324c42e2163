#pragma once

#include <unordered_map>
#include <unordered_set>

#include "tirc/ir/function.h"

namespace tirc {

/// Finds the floats of a lowered function that cannot be NaN. A minimum or maximum with one such operand is
/// another, so a running maximum in a scratch buffer that starts from a constant is one throughout.
class NanAnalysis {
 public:
  explicit NanAnalysis(const Function& function);

  bool neverNan(const Expr& expr);

 private:
  bool derive(const Expr& expr);
  /// Forgets that the buffer's memory holds only numbers; returns whether that was believed.
  bool taint(const Buffer& buffer);
  NodeId rootOf(const Buffer& buffer) const;

  BufferMap<NodeId> roots_;
  VarMap<Expr> definitions_;
  /// Scratch buffers to which only numbers are stored.
  std::unordered_set<NodeId> clean_;
  /// Each entry keeps its node alive, so that no later one takes its address.
  std::unordered_map<const ExprNode*, std::pair<Expr, bool>> answers_;
};

}  // namespace tirc
