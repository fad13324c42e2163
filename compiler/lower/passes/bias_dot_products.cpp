// VNNI multiplies unsigned bytes by signed ones. For two of a kind, flipping the top bit of one changes its
// kind and moves it by 128. What that adds depends on the other factor alone, so a tile's rows share it:
//
//   for k, i, j:                          for k:
//     acc[i, j] += a[i, k] * b[k, j]  =>    for i, j: acc[i, j] += (a[i, k] + 128) * b[k, j]
//   for i, j: C[i, j] = acc[i, j]           for j: excess[j] += 128 * b[k, j]
//                                         for i, j: C[i, j] = acc[i, j] - excess[j]

#include <llvm/ADT/STLExtras.h>

#include "tirc/compiler/lower/accesses.h"
#include "tirc/compiler/lower/dot.h"
#include "tirc/compiler/lower/passes.h"
#include "tirc/ir/build.h"

namespace tirc::lower {
namespace {

class Biaser {
 public:
  /// `descent` leads from a reduction's outermost loop to `product`, whose accumulator is indexed by its
  /// loops.
  Biaser(Descent descent, NarrowProduct product)
      : descent_(std::move(descent)), product_(std::move(product)) {
    if (countOf(rowsAround(product_.left)) > countOf(rowsAround(product_.right)))
      std::swap(product_.left, product_.right);
    rows_ = rowsAround(product_.right);
    BufferNode fields = *product_.store.buffer;
    fields.name += "_excess";
    fields.shape = withoutRows(fields.shape);
    excess_ = Buffer(std::move(fields));
  }

  /// Whether some rows share the excess, and all of them take the same terms.
  bool applies() const {
    bool holdsPartials = product_.store.buffer->scope == kPartialScope;
    auto mixesRowsAndTerms = [&](const Expr& guard) {
      auto isTerm = [&](const For& loop) {
        return uses(guard, loop.var) && !llvm::is_contained(rows_, loop.var);
      };
      // A partial result is read at the end even if its guard kept it from all terms.
      return usesAny(guard, rows_) && (holdsPartials || llvm::any_of(descent_.loops, isTerm));
    };
    return !rows_.empty() && descent_.isPerfect() && llvm::none_of(descent_.guards, mixesRowsAndTerms) &&
           llvm::any_of(descent_.loops, [](const For& loop) { return !isTileLoop(loop); });
  }

  const Buffer& excess() const { return excess_; }

  Stmt clear() const {
    std::vector<For> loops;
    llvm::copy_if(descent_.loops, std::back_inserter(loops),
                  [&](const For& loop) { return dependsOn(element().indices, loop.var); });
    return copyNest(loops, {}, Store{excess_, element().indices, constantOf(0, excess_->type)});
  }

  Stmt loop() const {
    DType flipped = product_.left.type().isSigned() ? kUInt8 : kInt8;
    Expr topBit = cast(flipped, intImm(0x80));
    Stmt biased =
        replaceAt(descent_.path, addProduct({product_.store.buffer, product_.store.indices},
                                            binary(Op::BitXor, cast(flipped, product_.left), topBit)));
    auto rolled = llvm::find_if_not(llvm::reverse(descent_.loops), isTileLoop);
    std::vector<For> loops(rolled.base(), descent_.loops.end());
    std::erase_if(loops, [&](const For& loop) { return llvm::is_contained(rows_, loop.var); });
    std::vector<Expr> guards = descent_.guards;
    std::erase_if(guards, [&](const Expr& guard) { return usesAny(guard, rows_); });
    Path path = findPath(biased, rolled->id);
    const For& innermost = path.back().to<For>();
    Stmt sum = copyNest(loops, guards, addProduct(element(), topBit));
    return replaceAt(path, withBody(innermost, sequence({innermost.body, sum})));
  }

  Stmt corrected(const Stmt& reader) const {
    return rewriteExprs(reader, [&](const Expr& node) {
      const auto* read = node.as<Load>();
      if (!read || read->buffer != product_.store.buffer) return node;
      return node - load(excess_, withoutRows(read->indices()));
    });
  }

 private:
  /// The unrolled loops that move the accumulator but not `factor`.
  std::vector<Var> rowsAround(const Expr& factor) const {
    std::vector<Var> rows;
    for (const For& loop : llvm::reverse(descent_.loops)) {
      if (!isTileLoop(loop)) break;
      if (loop.loopKind == LoopKind::Unrolled && dependsOn(product_.store.indices, loop.var) &&
          !uses(factor, loop.var)) {
        rows.push_back(loop.var);
      }
    }
    return rows;
  }

  int64_t countOf(const std::vector<Var>& rows) const {
    int64_t count = 1;
    for (const For& loop : descent_.loops)
      count *= llvm::is_contained(rows, loop.var) ? *loop.extent.constant() : 1;
    return count;
  }

  std::vector<Expr> withoutRows(const std::vector<Expr>& byDimension) const {
    std::vector<Expr> kept;
    for (auto [index, value] : llvm::zip(product_.store.indices, byDimension)) {
      if (!usesAny(index, rows_)) kept.push_back(value);
    }
    return kept;
  }

  Element element() const { return {excess_, withoutRows(product_.store.indices)}; }

  Stmt addProduct(const Element& sum, const Expr& left) const {
    DType type = sum.buffer->type;
    return Store{sum.buffer, sum.indices,
                 load(sum.buffer, sum.indices) + cast(type, left) * cast(type, product_.right)};
  }

  Descent descent_;
  NarrowProduct product_;
  std::vector<Var> rows_;
  Buffer excess_;
};

/// An accumulator is filled, updated by one loop, and then only read.
Stmt bias(const Allocate& allocation) {
  const Buffer& accumulator = allocation.buffers.front();
  std::vector<Stmt> parts = statementsOf(allocation.body);
  auto update = llvm::find_if(parts, containsRolledLoop);
  if (update == parts.end()) return {};
  Descent descent = descend(*update, {accumulator});
  std::optional<NarrowProduct> product = matchNarrowProduct(Facts(), descent.site());
  if (!product || product->terms() != 4 || product->left.type() != product->right.type()) return {};
  Biaser biaser(std::move(descent), *product);
  if (!biaser.applies()) return {};
  for (Stmt& later : llvm::make_range(std::next(update), parts.end())) later = biaser.corrected(later);
  *update = sequence({biaser.clear(), biaser.loop()});
  return Allocate{{accumulator, biaser.excess()}, sequence(std::move(parts)), allocation.span};
}

}  // namespace

Stmt biasDotProducts(const Function& function, const PassContext& context) {
  auto mixesBytes = [](const DotInstruction& dot) { return dot.terms == 4 && dot.left != dot.right; };
  auto takesLikeBytes = [](const DotInstruction& dot) { return dot.terms == 4 && dot.left == dot.right; };
  if (llvm::none_of(context.machine.dots, mixesBytes) || llvm::any_of(context.machine.dots, takesLikeBytes))
    return function.body;
  return rewrite(function.body, [](const Stmt& stmt) {
    const auto* allocation = stmt.as<Allocate>();
    bool isTile = allocation && allocation->buffers.size() == 1 && isAccumulator(allocation->buffers.front());
    Stmt biased = isTile ? bias(*allocation) : Stmt();
    return biased ? biased : stmt;
  });
}

}  // namespace tirc::lower
