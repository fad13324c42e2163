// Each scratch buffer moves into the innermost loop whose iterations have it to themselves, and keeps only
// the box that one such iteration touches. Legality counts on the move: it is what gives each thread and each
// lane a copy of its own.
//
//   B = alloc((64, 64))                  for i in parallel(8):
//   for i in parallel(8):         =>       B = alloc((8, 64))
//     for r, j: B[i * 8 + r, j] = ..       for r, j: B[r, j] = ..

#include <llvm/ADT/STLExtras.h>

#include <map>
#include <set>

#include "tirc/compiler/lower/accesses.h"
#include "tirc/compiler/lower/lanes.h"
#include "tirc/compiler/lower/loops.h"
#include "tirc/compiler/lower/passes.h"
#include "tirc/ir/analysis/dependence.h"
#include "tirc/ir/build.h"

namespace tirc::lower {
namespace {

/// An extent that varies takes its constant bound, if that is at most this, since constant strides are
/// cheaper.
constexpr int64_t kMaxRoundedExtent = 4096;

/// From `storage_align`: stride[axis] % factor == offset.
struct StrideRule {
  int64_t axis;
  int64_t factor;
  int64_t offset;
};

struct Scratch {
  Buffer buffer;
  Accesses accesses;
  std::vector<StrideRule> rules;
  /// The loops around every declaration of a view of the buffer; nothing if it has no view.
  std::optional<std::vector<NodeId>> viewLoops;
  /// Whether it is reached through a pointer or a `decl_buffer`, which know its layout.
  bool hasFixedLayout = false;

  Buffer compact;
  std::vector<Expr> origin;
  bool moves = false;
};

class Compactor {
 public:
  Compactor(const Function& function, const Machine& machine) : function_(function), machine_(machine) {}

  Stmt run() {
    std::vector<NodeId> loops;
    survey(function_.body, loops);
    if (scratch_.empty()) return function_.body;
    for (Access& access : collectAccesses(function_)) {
      if (Scratch* scratch = find(access.buffer)) scratch->accesses.push_back(std::move(access));
    }
    for (Scratch& scratch : scratch_) plan(scratch);
    return rewrite(function_.body, [&](const Stmt& stmt) { return apply(stmt); });
  }

 private:
  Scratch* find(const Buffer& buffer) {
    auto found = positions_.find(buffer);
    return found == positions_.end() ? nullptr : &scratch_[found->second];
  }

  void survey(const Stmt& stmt, std::vector<NodeId>& loops) {
    auto declare = [&](const std::vector<Buffer>& buffers) {
      for (const Buffer& buffer : buffers) {
        positions_[buffer] = scratch_.size();
        scratch_.push_back({.buffer = buffer, .compact = buffer});
      }
    };
    if (const auto* allocation = stmt.as<Allocate>()) declare(allocation->buffers);
    if (const auto* alias = stmt.as<DeclBuffer>()) noteView(alias->source, loops, true);
    if (const auto* block = stmt.as<Block>()) {
      declare(block->allocations);
      for (const MatchBuffer& matched : block->matches) noteView(matched.source.buffer, loops, false);
      noteStrideRules(*block);
    }
    if (stmt.as<For>()) loops.push_back(stmt.id());
    if (stmt.as<For>() && stmt.to<For>().loopKind == LoopKind::Vectorized) vectorized_.insert(stmt.id());
    forEachChild(stmt, [&](const Stmt& child) { survey(child, loops); });
    if (stmt.as<For>()) loops.pop_back();
  }

  void noteView(const Buffer& source, const std::vector<NodeId>& loops, bool fixesLayout) {
    Scratch* scratch = find(source);
    if (!scratch) return;
    scratch->hasFixedLayout = scratch->hasFixedLayout || fixesLayout;
    if (!scratch->viewLoops) scratch->viewLoops = loops;
    std::erase_if(*scratch->viewLoops, [&](NodeId loop) { return !llvm::is_contained(loops, loop); });
  }

  void noteStrideRules(const Block& block) {
    const AttrValue* value = block.annotations.find("buffer_dim_align");
    const auto* rows = value ? value->as<std::vector<AttrValue>>() : nullptr;
    if (!rows) return;
    for (const AttrValue& row : *rows) {
      const auto* fields = row.as<std::vector<AttrValue>>();
      if (!fields || fields->size() != 4) continue;
      auto field = [&](size_t position) { return (*fields)[position].integer().value_or(-1); };
      if (field(0) < 0 || field(0) >= std::ssize(block.writes) || field(2) <= 0 || field(3) < 0) continue;
      if (Scratch* scratch = find(block.writes[field(0)].buffer)) {
        scratch->rules.push_back({field(1), field(2), field(3)});
      }
    }
  }

  void plan(Scratch& scratch) {
    if (scratch.accesses.empty()) return;
    const Access& first = scratch.accesses.front();
    size_t depth = first.nest.loops.size();
    for (const Access& access : scratch.accesses) depth = std::min(depth, sharedDepth(first, access));
    for (; depth > first.allocationDepth; --depth) {
      NodeId loop = first.nest.loops[depth - 1].id;
      if (loop == 0 || !isPrivateTo(function_, scratch.buffer, scratch.accesses, loop)) continue;
      if (!scratch.viewLoops || llvm::is_contained(*scratch.viewLoops, loop)) break;
      // A view keeps the buffer outside this loop, so the iterations must take turns with it.
      mustBeSerial_.insert(loop);
    }
    scratch.moves = depth > first.allocationDepth;
    bool isOpaque = llvm::any_of(scratch.accesses, [](const Access& access) { return access.isOpaque; });
    if (!isOpaque && !scratch.hasFixedLayout && scratch.buffer->strides.empty() && !runsOverRows(scratch)) {
      shrink(scratch, std::max(depth, first.allocationDepth));
    }
    if (scratch.moves) arrivals_[first.nest.loops[depth - 1].id].push_back(scratch.compact);
  }

  /// Whether a vector access may go on into the next row, as a tensor intrinsic's load of a whole tile does.
  bool runsOverRows(const Scratch& scratch) const {
    return scratch.buffer.rank() > 1 && llvm::any_of(scratch.accesses, [&](const Access& access) {
             if (access.nest.loops.empty() || access.nest.loops.back().id != 0) return false;
             return !access.nest.facts(facts_).prove(lt(access.indices.back(), scratch.buffer->shape.back()));
           });
  }

  void shrink(Scratch& scratch, size_t depth) const {
    Domain outer = scratch.accesses.front().nest.domain();
    outer.resize(depth);
    Facts facts = within(facts_, outer);
    BufferNode fields = *scratch.buffer;
    for (size_t axis = 0; axis < fields.shape.size(); ++axis) {
      Range used = usedRange(facts, scratch, axis, outer);
      scratch.origin.push_back(used.min);
      fields.shape[axis] = used.extent;
    }
    if (scratch.rules.empty() && fields.shape.size() > 1 && hasVectorRows(scratch)) {
      fields.shape.back() = paddedRow(fields.shape.back(), fields.type, machine_);
    }
    if (!scratch.rules.empty()) fields.strides = alignedStrides(fields.shape, scratch.rules);
    scratch.compact = Buffer(std::move(fields));
  }

  /// Whether vectors run along its rows, and none on from one row into the next.
  bool hasVectorRows(const Scratch& scratch) const {
    auto isInLanes = [&](const Access& access, const Expr& index) {
      return llvm::any_of(access.nest.loops, [&](const EnclosingLoop& loop) {
        return vectorized_.contains(loop.id) && uses(index, loop.var);
      });
    };
    auto keepsToRows = [&](const Access& access) {
      auto wraps = [&](const Expr& node) { return node.op() == Op::FloorMod && isInLanes(access, node); };
      return (!access.isWrite || isInLanes(access, access.indices.back())) &&
             !anyNode(access.indices.back(), wraps);
    };
    return !scratch.viewLoops && llvm::all_of(scratch.accesses, keepsToRows);
  }

  /// Guards are left out: a box that is cut at the border would move irregularly from one iteration to the
  /// next.
  Range usedRange(const Facts& facts, const Scratch& scratch, size_t axis, const Domain& outer) const {
    const Expr& whole = scratch.buffer->shape[axis];
    std::optional<Bounds> box;
    for (const Access& access : scratch.accesses) {
      Bounds bounds = relax(facts, cast(kInt64, access.indices[axis]), access.nest.domain(outer.size()));
      box = box ? unite(facts, *box, bounds) : bounds;
    }
    if (!box->low || !box->high) return rangeOf(whole);
    Expr extent = facts.simplify(box->high - box->low + 1);
    std::vector<Var> visible = variablesOf(outer);
    llvm::append_range(visible, sizes_);
    for (const Var& var : variablesOf(box->low + extent)) {
      if (!llvm::is_contained(visible, var)) return rangeOf(whole);
    }
    int64_t bound = std::max<int64_t>(facts.bounds(extent).high, 1);
    if (extent.constant() || bound <= kMaxRoundedExtent) {
      if (bound >= whole.constant().value_or(Interval::kInfinity)) return rangeOf(whole);
      return {box->low, numberBeside(whole, bound)};
    }
    return box->low.constant() || whole.constant() ? rangeOf(whole) : Range{box->low, extent};
  }

  static std::vector<Expr> alignedStrides(const std::vector<Expr>& shape,
                                          const std::vector<StrideRule>& rules) {
    std::vector<Expr> strides(shape.size());
    Expr stride = intImm(1, kInt64);
    for (size_t axis = shape.size(); axis-- > 0;) {
      for (const StrideRule& rule : rules) {
        if (rule.axis == axis) stride = stride + floorMod(rule.offset - stride, rule.factor);
      }
      strides[axis] = stride;
      stride = stride * shape[axis];
    }
    return strides;
  }

  std::vector<Buffer> staying(const std::vector<Buffer>& buffers) {
    std::vector<Buffer> kept;
    for (const Buffer& buffer : buffers) {
      if (!find(buffer)->moves) kept.push_back(find(buffer)->compact);
    }
    return kept;
  }

  static Expr shifted(const Expr& index, const Expr& origin) {
    if (index.op() == Op::Ramp) return ramp(shifted(index[0], origin), index[1], index.type().lanes);
    return origin.is(0) ? index : index - origin;
  }

  Stmt apply(const Block& original) {
    Block block = original;
    block.allocations = staying(block.allocations);
    block.reads.clear();
    block.writes.clear();
    for (MatchBuffer& matched : block.matches) {
      const Scratch* scratch = find(matched.source.buffer);
      if (!scratch || scratch->origin.empty()) continue;
      matched.source.buffer = scratch->compact;
      for (auto [range, origin] : llvm::zip(matched.source.ranges, scratch->origin)) {
        range.min = shifted(range.min, origin);
      }
    }
    return block;
  }

  Stmt apply(const Stmt& original) {
    Stmt stmt = redirectOwnAccesses(original, [&](const Element& element) {
      const Scratch* scratch = find(element.buffer);
      if (!scratch || scratch->compact == scratch->buffer) return Element();
      Element moved{scratch->compact};
      for (auto [index, origin] : llvm::zip(element.indices, scratch->origin)) {
        moved.indices.push_back(shifted(index, origin));
      }
      return moved;
    });
    if (const auto* block = stmt.as<Block>()) return apply(*block);
    if (const auto* allocation = stmt.as<Allocate>()) {
      std::vector<Buffer> kept = staying(allocation->buffers);
      return kept.empty() ? allocation->body : Allocate{kept, allocation->body, allocation->span};
    }
    if (!stmt.as<For>()) return stmt;
    For loop = stmt.to<For>();
    if (auto found = arrivals_.find(loop.id); found != arrivals_.end())
      loop.body = Allocate{found->second, loop.body};
    if (mustBeSerial_.contains(loop.id)) loop.loopKind = LoopKind::Serial;
    return loop;
  }

  static std::vector<Var> sizesAndScalars(const Function& function) {
    std::vector<Var> vars = symbolicSizes(function);
    for (const Param& param : function.params) vars.push_back(param.var);
    return vars;
  }

  const Function& function_;
  const Machine& machine_;
  Facts facts_{function_};
  std::vector<Var> sizes_ = sizesAndScalars(function_);
  std::vector<Scratch> scratch_;
  BufferMap<size_t> positions_;
  std::map<NodeId, std::vector<Buffer>> arrivals_;
  std::set<NodeId> mustBeSerial_;
  std::set<NodeId> vectorized_;
};

}  // namespace

Stmt compactScratch(const Function& function, const PassContext& context) {
  return Compactor(function, context.machine).run();
}

}  // namespace tirc::lower
