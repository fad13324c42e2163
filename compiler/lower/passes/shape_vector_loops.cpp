// The iterations of a vectorized loop are independent, so the loop can sink through the loops and sequences
// in its body. Each piece is then cut into native vectors, with a guard where the last one is not full.
//
//   for j in vectorized(20):          for k in range(n):
//     for k in range(n): S(j)   =>      for a in range(3):
//                                         for b in vectorized(8): if a * 8 + b < 20: S(a * 8 + b)

#include <llvm/ADT/STLExtras.h>

#include <bit>

#include "tirc/compiler/lower/dot.h"
#include "tirc/compiler/lower/lanes.h"
#include "tirc/compiler/lower/loops.h"
#include "tirc/compiler/lower/passes.h"
#include "tirc/ir/build.h"

namespace tirc::lower {
namespace {

/// A loop of more native vectors than this goes through its body in strips.
constexpr int64_t kMaxVectors = 8;
/// The vectors in a strip whose body has loops or a reduction: enough to hide the latency of an addition.
constexpr int64_t kVectorsInStrip = 4;

bool reducesAcrossLanes(const For& loop) {
  return anyStmt(loop.body, [&](const Stmt& stmt) {
    const auto* store = stmt.as<Store>();
    return store && reads(store->value, store->buffer) && !dependsOn(store->indices, loop.var);
  });
}

class VectorShaper {
 public:
  VectorShaper(const Function& function, const Machine& machine)
      : machine_(machine), aliased_(aliasedBuffers(function)) {
    noteAccumulators(Facts(function), function.body);
  }

  Stmt operator()(const Facts& facts, const Stmt& stmt) const {
    const auto* loop = stmt.as<For>();
    if (loop && loop->loopKind == LoopKind::Vectorized && loop->min.is(0) && !readsMemory(loop->extent)) {
      return shape(facts, *loop);
    }
    return visitChildren(facts, stmt);
  }

 private:
  Stmt visitChildren(const Facts& facts, const Stmt& stmt) const {
    return mapChildren(facts, stmt,
                       [&](const Facts& inner, const Stmt& child) { return (*this)(inner, child); });
  }

  void noteAccumulators(const Facts& facts, const Stmt& stmt) {
    const auto* loop = stmt.as<For>();
    if (loop && loop->loopKind == LoopKind::Vectorized) {
      walk(loop->body, [&](const Stmt& inner) {
        const auto* store = inner.as<Store>();
        if (store && reads(store->value, store->buffer))
          accumulatorLanes_[store->buffer] = nativeLanes(facts, *loop);
      });
    }
    forEachChild(facts, stmt, [&](const Facts& inner, const Stmt& child) { noteAccumulators(inner, child); });
  }

  /// As many lanes as make the narrowest stream of memory fill a vector. What fills an accumulator or reads
  /// it back takes at least as many as its update, so that the registers need no rearranging.
  int64_t nativeLanes(const Facts& facts, const For& loop) const {
    Facts inner = facts.with(loop);
    int64_t narrowest = 0;
    forEachAccess(loop.body, [&](const Element& element, bool /*isWrite*/) {
      std::optional<int64_t> stride = constantStride(inner, element, loop.var);
      if (stride == 0) return;
      int64_t bytes = element.buffer->type.element().bytes();
      // Narrow integers that are packed for a dot product fill a 32-bit lane together.
      if (stride > 1 && stride <= kMaxShuffledStride && bytes * *stride == 4) bytes = 4;
      if (auto found = accumulatorLanes_.find(element.buffer); found != accumulatorLanes_.end()) {
        bytes = std::min(bytes, machine_.vectorBytes / found->second);
      }
      narrowest = narrowest == 0 ? bytes : std::min(narrowest, bytes);
    });
    return machine_.vectorBytes / (narrowest == 0 ? 4 : narrowest);
  }

  Stmt shape(const Facts& facts, const For& loop) const {
    auto isVectorized = [](const Stmt& stmt) {
      return stmt.as<For>() && stmt.to<For>().loopKind == LoopKind::Vectorized;
    };
    if (anyStmt(loop.body, isVectorized)) return shapeNested(facts, loop);
    int64_t lanes = nativeLanes(facts, loop);
    if (loop.extent.constant().value_or(Interval::kInfinity) <= lanes * kMaxVectors) {
      return sink(facts, loop, {}, loop.body);
    }
    lanes = containsLoop(loop.body) || reducesAcrossLanes(loop) ? lanes * kVectorsInStrip
                                                                : lanesInStep(facts, loop);
    For strips = splitLoop(loop, lanes, LoopKind::Serial, LoopKind::Vectorized);
    const For& strip = strips.body.to<For>();
    return withBody(strips, sink(facts.with(strips), strip, {}, strip.body));
  }

  /// The inner loop keeps the lanes, unless it is so short that both are needed to fill a vector.
  Stmt shapeNested(const Facts& facts, const For& outer) const {
    const auto* inner = outer.body.as<For>();
    if (!inner || inner->loopKind != LoopKind::Vectorized || !isTileLoop(*inner) || !isTileLoop(outer) ||
        *inner->extent.constant() >= nativeLanes(facts.with(outer), *inner) ||
        !isOneRun(facts, outer, *inner)) {
      bool isShort = outer.extent.constant().value_or(Interval::kInfinity) <= machine_.vectorRegisters;
      return visitChildren(facts, withKind(outer, isShort ? LoopKind::Unrolled : LoopKind::Serial));
    }
    Var fused(outer.var.name() + "_" + inner->var.name(), kInt64);
    Stmt body = substitute(inner->body, {{outer.var, floorDiv(fused, inner->extent)},
                                         {inner->var, floorMod(fused, inner->extent)}});
    Expr extent = cast(kInt64, outer.extent) * inner->extent;
    return shape(facts, loopLike(outer, fused, extent, body, LoopKind::Vectorized).to<For>());
  }

  /// Whether the two loops together store to adjacent elements.
  static bool isOneRun(const Facts& facts, const For& outer, const For& inner) {
    Facts inside = facts.with(outer).with(inner);
    return !anyStmt(inner.body, [&](const Stmt& stmt) {
      if (stmt.as<Allocate>()) return true;
      const auto* store = stmt.as<Store>();
      return store &&
             (constantStride(inside, {store->buffer, store->indices}, inner.var) != 1 ||
              constantStride(inside, {store->buffer, store->indices}, outer.var) != inner.extent.constant());
    });
  }

  /// `loop` around `body` under `guard`, as far inside as it goes.
  Stmt sink(const Facts& facts, const For& loop, const Expr& guard, const Stmt& body) const {
    auto isUniform = [&](const Expr& expr) { return !uses(expr, loop.var) && !readsMemory(expr); };
    auto passThrough = [&] {
      return mapChildren(facts, body, [&](const Facts& inner, const Stmt& child) {
        return sink(inner, loop, guard, child);
      });
    };
    if (anyStmt(body, [](const Stmt& stmt) { return stmt.as<For>() || stmt.as<Allocate>(); })) {
      if (body.as<Seq>()) return passThrough();
      if (const auto* inner = body.as<For>(); inner && isUniform(inner->min) && isUniform(inner->extent)) {
        return passThrough();
      }
      if (const auto* binding = body.as<Let>();
          binding && !guard && !uses(binding->value, loop.var) &&
          !anyNode(binding->value, [](const Expr& node) { return hasEffects(node.op()); })) {
        return passThrough();
      }
      if (const auto* branch = body.as<If>(); branch && !readsMemory(branch->condition)) {
        if (isUniform(branch->condition)) return passThrough();
        Stmt then = sink(facts, loop, both(guard, branch->condition), branch->then);
        if (!branch->otherwise) return then;
        return sequence(
            {then, sink(facts, loop, both(guard, logicalNot(branch->condition)), branch->otherwise)});
      }
      if (Stmt widened = body.as<Allocate>() ? copyForEachLane(loop, body.to<Allocate>()) : Stmt()) {
        return mapChildren(widened, [&](const Stmt& child) { return sink(facts, loop, guard, child); });
      }
    }
    auto [condition, guarded] = asGuarded(body);
    return cutIntoVectors(facts,
                          cloneFresh(withBody(loop, guardedBy(both(guard, condition), guarded))).to<For>());
  }

  /// Gives each buffer a last dimension for the lanes; null if one cannot have it.
  Stmt copyForEachLane(const For& loop, const Allocate& allocation) const {
    BufferMap<Buffer> copies;
    Allocate result{.span = allocation.span};
    for (const Buffer& buffer : allocation.buffers) {
      if (aliased_.contains(buffer) ||
          llvm::any_of(buffer->shape, [&](const Expr& size) { return uses(size, loop.var); })) {
        return {};
      }
      BufferNode fields = *buffer;
      fields.shape.push_back(paddedRow(loop.extent, fields.type, machine_));
      fields.strides.clear();
      result.buffers.push_back(copies[buffer] = Buffer(std::move(fields)));
    }
    bool hasVectorIndex = false;
    forEachAccess(allocation.body, [&](const Element& element, bool /*isWrite*/) {
      if (!copies.contains(element.buffer) || element.indices.empty()) return;
      hasVectorIndex = hasVectorIndex || element.indices.back().type().isVector();
    });
    if (hasVectorIndex) return {};
    result.body = redirectAccesses(allocation.body, [&](const Element& element) {
      auto found = copies.find(element.buffer);
      if (found == copies.end()) return Element();
      Element copy{found->second, element.indices};
      copy.indices.push_back(loop.var);
      return copy;
    });
    return result;
  }

  /// A maths function is a long chain in which each instruction waits for the last. Several vectors go
  /// through it in step, which an out-of-order core cannot arrange by itself.
  int64_t lanesInStep(const Facts& facts, const For& loop) const {
    int64_t lanes = nativeLanes(facts, loop);
    if (machine_.vectorBytes > machine_.cacheLineBytes) return lanes;
    walkExprs(loop.body, [&](const Expr& node) {
      if (node.op() >= Op::Exp && node.op() < Op::Fmod && uses(node, loop.var))
        lanes = std::max(lanes,
                         kVectorsInStrip * machine_.vectorBytes / std::max<int64_t>(node.type().bytes(), 4));
    });
    return lanes;
  }

  Stmt cutIntoVectors(const Facts& facts, const For& loop) const {
    int64_t extent = *loop.extent.constant();
    if (extent <= 0) return noOp();
    bool reduces = reducesAcrossLanes(loop);
    int64_t lanes = std::min<int64_t>(reduces ? nativeLanes(facts, loop) : lanesInStep(facts, loop),
                                      std::bit_ceil<uint64_t>(extent));
    For vectors =
        splitLoop(loop, lanes, reduces ? LoopKind::Unrolled : LoopKind::Serial, LoopKind::Vectorized);
    return reduces ? withBody(vectors, groupProducts(facts.with(vectors), vectors.body.to<For>())) : vectors;
  }

  /// In a sum of narrow products across lanes, each lane takes as many adjacent ones as a dot instruction
  /// does.
  static Stmt groupProducts(const Facts& facts, const For& loop) {
    std::optional<NarrowProduct> product = matchNarrowProduct(facts.with(loop), asGuarded(loop.body).body);
    if (!product || *loop.extent.constant() < product->terms() * 2) return loop;
    Var lane(loop.var.name(), loop.var.type());
    Var term("term", loop.var.type());
    Stmt body = substitute(loop.body, {{loop.var, lane * product->terms() + term}});
    body = loopLike(loop, lane, floorDiv(loop.extent, product->terms()), body, LoopKind::Vectorized);
    return loopOver(term, intImm(product->terms()), body, LoopKind::Unrolled);
  }

  const Machine& machine_;
  BufferSet aliased_;
  BufferMap<int64_t> accumulatorLanes_;
};

}  // namespace

Stmt shapeVectorLoops(const Function& function, const PassContext& context) {
  Facts facts(function);
  return simplify(facts, VectorShaper(function, context.machine)(facts, function.body));
}

}  // namespace tirc::lower
