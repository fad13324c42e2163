#pragma once

// Operators with the meaning that a program gives them, for scalars and vectors of every type.

#include <vector>

#include "tirc/codegen/builder/value.h"

namespace tirc {

/// Any operator that works lane by lane on operands of one type.
Value applyOperator(Op op, const std::vector<Value>& operands);
/// Op::Min or Op::Max, where `number` is known not to be NaN. That is one instruction on most processors.
Value extremumWithNumber(Op op, Value x, Value number);
/// Op::Cast to lanes of `element`.
Value castTo(DType element, Value x);
bool castLoopsOverLanes(const Builder& builder, DType from, DType to);
Value wideningDot(Value sum, Value a, Value b);

}  // namespace tirc
