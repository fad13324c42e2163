// The unrolled loop over the terms of an integer dot product becomes the lanes of its operands:
//
//   for k in unroll(4):                              for j in vectorized(16):
//     for j in vectorized(16):                 =>      C[j] = widening_dot(C[j], [a(0), .., a(3)], [b(0), ..,
//     b(3)])
//       C[j] += int32(a(k)) * int32(b(k))

#include "tirc/compiler/lower/dot.h"
#include "tirc/compiler/lower/loops.h"
#include "tirc/compiler/lower/passes.h"
#include "tirc/ir/build.h"

namespace tirc::lower {
namespace {

/// The operand's values for `count` terms from `first` on. Terms past the loop's end are zero.
Expr operandLanes(const Expr& operand, const For& loop, int64_t first, int count) {
  std::vector<Expr> terms;
  std::vector<int> selection;
  for (int term = 0; term < count; ++term) {
    bool exists = first + term < *loop.extent.constant();
    terms.push_back(exists ? substitute(operand, loop.var, intImm(first + term))
                           : constantOf(0, operand.type()));
    selection.push_back(term);
  }
  return shuffle(std::move(terms), std::move(selection));
}

Stmt formDots(const Facts& facts, const Stmt& stmt) {
  const auto* loop = stmt.as<For>();
  std::optional<DotLoop> dot = loop ? matchDotLoop(facts, *loop) : std::nullopt;
  if (!dot || uses(allOf(dot->tile.guards), loop->var)) {
    return mapChildren(facts, stmt,
                       [](const Facts& inner, const Stmt& child) { return formDots(inner, child); });
  }
  const NarrowProduct& product = dot->product;
  Store store = product.store;
  store.value = load(store.buffer, store.indices);
  int64_t extent = *loop->extent.constant();
  for (int64_t first = 0; first < extent; first += product.terms()) {
    int count = extent - first <= 2 ? 2 : product.terms();
    store.value = call(Op::WideningDot, store.value.type(),
                       {store.value, operandLanes(product.left, *loop, first, count),
                        operandLanes(product.right, *loop, first, count)});
  }
  return replaceAt(dot->tile.path, store);
}

}  // namespace

Stmt formDotProducts(const Function& function, const PassContext& /*context*/) {
  return formDots(Facts(function), function.body);
}

}  // namespace tirc::lower
