#pragma once

#include "tirc/ir/expr.h"

namespace tirc {

/// Whether a parameter is a table of chunk pointers on a machine that has them. Strides or an offset place
/// every element from one pointer, so with either an axis separator means nothing.
inline bool liesInChunks(const Buffer& buffer) {
  return !buffer->axisSeparators.empty() && buffer->strides.empty() &&
         (!buffer->elemOffset || buffer->elemOffset.is(0));
}

}  // namespace tirc
