#pragma once

// Lowered functions that apply an expression to arrays, a vector at a time.

#include <vector>

#include "tirc/codegen/kernel.h"
#include "tirc/ir/build.h"
#include "tirc/ir/traverse.h"

namespace tirc {

inline Buffer flatBuffer(const char* name, DType type, const Expr& size) {
  return Buffer({.name = name, .type = type, .shape = {size}});
}

inline Function functionOf(const std::vector<Buffer>& buffers, const Stmt& body) {
  Function function{.name = "kernel", .body = body};
  for (const Buffer& buffer : buffers) function.params.push_back({Var(buffer->name, kHandle), buffer});
  return function;
}

/// Takes an array for each of `inputs` and then one for each result, all of `count` elements.
inline Function lanewise(const std::vector<DType>& inputs, int count, int lanes,
                         Callback<std::vector<Expr>(const std::vector<Expr>&)> results) {
  const Var i("i", kInt32);
  const Expr index = ramp(i * lanes, intImm(1), lanes);
  std::vector<Buffer> buffers;
  std::vector<Expr> operands;
  for (const DType type : inputs) {
    buffers.push_back(flatBuffer("input", type, intImm(count)));
    operands.push_back(load(buffers.back(), {index}));
  }
  std::vector<Stmt> stores;
  for (const Expr& result : results(operands)) {
    buffers.push_back(flatBuffer("output", result.type().element(), intImm(count)));
    stores.emplace_back(Store{buffers.back(), {index}, result});
  }
  return functionOf(buffers, loopOver(i, intImm(count / lanes), sequence(stores)));
}

inline Arguments zeroArguments(const Function& function) {
  Arguments arguments;
  for (const Param& param : function.params) {
    arguments.values.push_back(Array::zeros(param.buffer->type, {*param.buffer->shape[0].constant()}));
  }
  return arguments;
}

struct Configuration {
  Target target;
  int lanes;
};

/// With and without fused multiply-adds and rounding instructions, in vectors and as scalars.
inline std::vector<Configuration> configurations(int hexagonLanes) {
  return {{Target::parse("host"), 16},
          {Target::parse("x86-64"), 4},
          {Target::parse("x86-64"), 1},
          {Target::parse("hexagon-v66"), hexagonLanes}};
}

}  // namespace tirc
