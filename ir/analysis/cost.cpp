#include "tirc/ir/analysis/cost.h"

namespace tirc {

double instructionsFor(const Expr& call) {
  Op op = call.op();
  if (op == Op::Sqrt || op == Op::Rsqrt || (op == Op::Div && call.type().isFloat())) return 6;
  if (op >= Op::Div && op <= Op::FloorMod) return call[1].constant() ? 2 : 30;
  if (op == Op::Exp || op == Op::Exp2) return 14;
  if (op > Op::Exp2 && op < Op::CopySign) return op == Op::Pow ? 60 : 24;
  return op == Op::Reinterpret || op == Op::IfThenElse ? 0 : 1;
}

}  // namespace tirc
