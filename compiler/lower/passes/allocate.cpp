// A buffer of the size of a register tile stays where it is, so that each copy of the code that later passes
// make has its own. Any other is allocated once, at the top of the function or of the parallel loop around
// it.

#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/SaveAndRestore.h>

#include "tirc/compiler/lower/accesses.h"
#include "tirc/compiler/lower/loops.h"
#include "tirc/compiler/lower/passes.h"
#include "tirc/ir/build.h"

namespace tirc::lower {
namespace {

constexpr std::string_view kVtcmScope = "global.vtcm";
/// Threads often have small stacks, and tiles need room beside these buffers.
constexpr int64_t kStackBytes = int64_t{96} << 10;

using Place = ScratchRemark::Place;

class Allocator {
 public:
  Allocator(const Function& function, const PassContext& context) : function_(function), context_(context) {}

  Stmt run() {
    Stmt body = hoistWithin(function_.body);
    return replaceBuffers(body, placed_);
  }

 private:
  /// `stmt` beneath the allocations that are hoisted out of it.
  Stmt hoistWithin(const Stmt& stmt) {
    llvm::SaveAndRestore outer(hoisted_, {});
    Stmt body = visit(stmt);
    return hoisted_.empty() ? body : Allocate{hoisted_, body};
  }

  Stmt visit(const Stmt& stmt) {
    if (const auto* allocation = stmt.as<Allocate>()) {
      std::vector<Buffer> staying;
      for (const Buffer& buffer : allocation->buffers)
        (place(buffer, allocation->body) ? hoisted_ : staying).push_back(buffer);
      Stmt body = visit(allocation->body);
      return staying.empty() ? body : Allocate{staying, body, allocation->span};
    }
    const auto* loop = stmt.as<For>();
    if (!loop) return mapChildren(stmt, [&](const Stmt& child) { return visit(child); });
    bool isParallel = loop->loopKind == LoopKind::Parallel;
    bool isUnrolled = loop->loopKind == LoopKind::Unrolled;
    llvm::SaveAndRestore parallel(isPerThread_, isPerThread_ || isParallel);
    llvm::SaveAndRestore unrolled(isUnrolled_, !isParallel && (isUnrolled_ || isUnrolled));
    llvm::SaveAndRestore lanes(isPerLane_, isPerLane_ || loop->loopKind == LoopKind::Vectorized);
    loops_.push_back({loop->var, loop->range()});
    Stmt body = isParallel ? hoistWithin(loop->body) : visit(loop->body);
    loops_.pop_back();
    return withBody(*loop, body);
  }

  /// A bound on the extent over all the loops around; null if it depends on anything but the function's
  /// sizes.
  Expr largestExtent(const Expr& extent) const {
    Expr bound = extent.constant() ? extent : relax(facts_, extent, loops_).high;
    if (!bound || readsMemory(bound) || usesAny(bound, locals_)) return {};
    return facts_.simplify(maxOf(bound, 0));
  }

  /// Decides where the buffer lives, and returns whether its allocation is hoisted.
  bool place(const Buffer& buffer, const Stmt& body) {
    const Machine& machine = context_.machine;
    BufferNode fields = *buffer;
    bool isBounded = true;
    Expr bytes = intImm(buffer->type.bytes(), kInt64);
    for (Expr& extent : fields.shape) {
      Expr largest = largestExtent(extent);
      isBounded = isBounded && largest;
      if (largest) extent = largest;
      bytes = bytes * extent;
    }
    int64_t size = bytes.constant().value_or(Interval::kInfinity);
    Place where = Place::Heap;
    if (buffer->scope == kVtcmScope && machine.vtcmBytes > 0) {
      where = Place::Vtcm;
    } else if (isAccumulator(buffer) || (isTileSized(size, machine) && hasConstantIndices(buffer, body))) {
      where = Place::Registers;
    } else if (size <= kStackBytes - stackBytes_) {
      where = Place::Stack;
      stackBytes_ += size;
    }
    if (!isAccumulator(buffer)) {
      fields.scope = where == Place::Vtcm ? kVtcmScope : where == Place::Heap ? "global" : kStackScope;
      placed_[buffer] = Buffer(std::move(fields));
      context_.remarks.scratch.push_back(
          {buffer->name, buffer->span, where, facts_.simplify(bytes), isPerThread_});
    }
    // The vectorizer must find an allocation that its lanes would share, and keep that loop scalar.
    if (isPerLane_ || !isBounded) return false;
    return where != Place::Registers || (isUnrolled_ && !isAccumulator(buffer));
  }

  static bool hasConstantIndices(const Buffer& buffer, const Stmt& body) {
    std::vector<Var> expanded;
    auto isExpanded = [&](const Var& var) { return llvm::is_contained(expanded, var); };
    bool isConstant = true;
    walk(
        body, [&](const Stmt& stmt) { return isConstant && stmt.mayMention(buffer); },
        [&](const Stmt& stmt) {
          if (stmt.as<For>() && isTileLoop(stmt.to<For>())) expanded.push_back(stmt.to<For>().var);
          forEachOwnAccess(stmt, [&](const Element& element, bool /*isWrite*/) {
            if (element.buffer != buffer) return;
            for (const Expr& index : element.indices)
              isConstant = isConstant && !readsMemory(index) && llvm::all_of(variablesOf(index), isExpanded);
          });
        });
    return isConstant;
  }

  const Function& function_;
  const PassContext& context_;
  Facts facts_{function_};
  std::vector<Var> locals_ = declaredVariables(function_.body);
  Domain loops_;
  bool isPerThread_ = false;
  bool isPerLane_ = false;
  bool isUnrolled_ = false;
  int64_t stackBytes_ = 0;
  std::vector<Buffer> hoisted_;
  BufferMap<Buffer> placed_;
};

}  // namespace

Stmt placeAllocations(const Function& function, const PassContext& context) {
  return Allocator(function, context).run();
}

}  // namespace tirc::lower
