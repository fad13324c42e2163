#include "tirc/ir/analysis/access.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>

#include "tirc/ir/analysis/reduction.h"
#include "tirc/ir/build.h"

namespace tirc {
namespace {

bool hasDenseOrigin(const Buffer& buffer) {
  return buffer->strides.empty() && (!buffer->elemOffset || buffer->elemOffset.is(0));
}

/// The source's indices for a declared view's, or nothing where the layouts cannot be related.
std::optional<std::vector<Expr>> indicesInSource(const DeclBuffer& alias, const std::vector<Expr>& indices) {
  const Buffer& view = alias.view;
  const Buffer& source = alias.source;
  if (view->type != source->type || !hasDenseOrigin(source) || source.rank() == 0) return std::nullopt;
  if (hasDenseOrigin(view) && equal(view->shape, source->shape)) return indices;
  Expr flat = intImm(0, kInt64);
  for (size_t axis = 0; axis < indices.size(); ++axis) {
    flat = view->strides.empty() ? flat * view->shape[axis] + indices[axis]
                                 : flat + indices[axis] * view->strides[axis];
  }
  if (view->elemOffset) flat = flat + view->elemOffset;
  std::vector<Expr> result(source.rank());
  for (size_t axis = source.rank() - 1; axis > 0; --axis) {
    result[axis] = floorMod(flat, source->shape[axis]);
    flat = floorDiv(flat, source->shape[axis]);
  }
  result[0] = flat;
  return result;
}

/// Walks a function, or one path of it and what lies beneath, keeping the nest of the current point.
class Collector {
 public:
  const Path* path = nullptr;
  const std::vector<Buffer>* wanted = nullptr;
  /// If set, the walk ends with a copy of the context at the path's end, or just inside it.
  Context* snapshot = nullptr;
  bool snapshotInside = false;
  Accesses accesses;

  void visit(const Stmt& stmt) {
    if (path && depth_ < path->size() && !stmt.same((*path)[depth_])) return;
    if (snapshot && depth_ + (snapshotInside ? 0 : 1) == path->size()) {
      snapshot->nest = nest_;
      snapshot->values = values_;
      return;
    }
    if (wanted && !mayMentionAny(stmt, *wanted) && !mayMentionAny(stmt, wantedViews_)) return;
    ++depth_;
    size_t loops = nest_.loops.size();
    size_t guards = nest_.guards.size();
    bool alwaysRuns = nest_.alwaysRuns;
    match(stmt, [&](const auto& node) { enter(node, stmt); });
    nest_.loops.resize(loops);
    nest_.guards.resize(guards);
    nest_.alwaysRuns = alwaysRuns;
    --depth_;
  }

 private:
  bool isRecording() const { return !snapshot && (!path || depth_ >= path->size()); }
  Expr resolve(const Expr& expr) const { return substitute(expr, values_); }

  void enter(const For& loop, const Stmt& /*stmt*/) {
    read(loop.min);
    read(loop.extent);
    Range range{resolve(loop.min), resolve(loop.extent)};
    if (readsMemory(range.min) || readsMemory(range.extent)) {
      nest_.alwaysRuns = false;
      range =
          anyValueOf(loop.var.type(),
                     readsMemory(range.min) ? Interval() : Interval{.low = Facts().bounds(range.min).low});
    }
    nest_.loops.push_back({loop.id, loop.var, range});
    visit(loop.body);
  }

  void enter(const Block& block, const Stmt& stmt) {
    read(block.predicate);
    assume(block.predicate);
    for (const BlockIter& iter : block.iters) bind(iter.var, iter.binding);
    allocate(block.allocations);
    for (const MatchBuffer& matched : block.matches) declare(matched);
    Stmt outer = std::exchange(block_, stmt);
    blocks_.push_back(block.id);
    if (block.init && !(snapshotInside && depth_ == path->size())) {
      bool wasInInit = std::exchange(inInit_, true);
      when(initCondition(block), [&] { visit(block.init); });
      inInit_ = wasInInit;
    }
    asUpdate(block.body, [&] { visit(block.body); });
    blocks_.pop_back();
    block_ = outer;
  }

  void enter(const Store& store, const Stmt& stmt) {
    asUpdate(stmt, [&] {
      read(store.mask);
      for (const Expr& index : store.indices) read(index);
      read(store.value);
      record(store.buffer, store.indices, store.mask, true, store.span);
    });
  }

  void enter(const If& branch, const Stmt& /*stmt*/) {
    read(branch.condition);
    when(branch.condition, [&] { visit(branch.then); });
    if (branch.otherwise) when(logicalNot(branch.condition), [&] { visit(branch.otherwise); });
  }

  void enter(const Let& binding, const Stmt& stmt) {
    asUpdate(stmt, [&] {
      bind(binding.var, binding.value);
      visit(binding.body);
    });
  }

  void enter(const While& loop, const Stmt& /*stmt*/) {
    nest_.alwaysRuns = false;
    nest_.loops.push_back({0, Var("round", kInt64), anyValueOf(kInt64, {.low = 0})});
    read(loop.condition);
    visit(loop.body);
  }

  void enter(const Allocate& allocation, const Stmt& /*stmt*/) {
    allocate(allocation.buffers);
    visit(allocation.body);
  }

  void enter(const DeclBuffer& alias, const Stmt& /*stmt*/) {
    views_[alias.view] = &alias;
    noteView(alias.view, alias.source);
    visit(alias.body);
    views_.erase(alias.view);
  }

  template <class Node>
  void enter(const Node& /*node*/, const Stmt& stmt) {
    forEachOwnExpr(stmt, [&](const Expr& expr) { read(expr); });
    forEachChild(stmt, [&](const Stmt& child) { visit(child); });
  }

  void allocate(const std::vector<Buffer>& buffers) {
    if (nest_.loops.empty()) return;
    for (const Buffer& buffer : buffers) allocationDepths_[buffer] = nest_.loops.size();
  }

  void noteView(const Buffer& view, const Buffer& source) {
    if (wanted && (llvm::is_contained(*wanted, source) || llvm::is_contained(wantedViews_, source))) {
      wantedViews_.push_back(view);
    }
  }

  void declare(const MatchBuffer& matched) {
    views_[matched.view] = &matched;
    noteView(matched.view, matched.source.buffer);
    const std::vector<Range>& ranges = matched.source.ranges;
    for (const Range& range : ranges) read(range.min);
    for (size_t axis = 0; axis < matched.view.rank() && matched.view.rank() <= ranges.size(); ++axis) {
      const Expr& extent = matched.view->shape[axis];
      Expr given = resolve(ranges[ranges.size() - matched.view.rank() + axis].extent);
      if (extent.as<VarNode>() && !uses(given, Var::from(extent))) values_.emplace(Var::from(extent), given);
    }
  }

  /// A value from memory is known only as "some load", which also keeps chains of bindings from growing.
  void bind(const Var& var, const Expr& value) {
    read(value);
    constexpr uint32_t kMostNodes = 2000;
    Expr resolved = resolve(value);
    bool isUnknown = resolved.get()->size > kMostNodes || readsMemory(resolved);
    values_[var] = isUnknown ? load(Buffer({.name = var.name(), .type = var.type()}), {}) : resolved;
  }

  void assume(const Expr& condition) {
    for (const Expr& part : conjuncts(resolve(condition))) {
      if (readsMemory(part) || part.type() != kBool) {
        nest_.alwaysRuns = false;
      } else {
        nest_.guards.push_back(part);
      }
    }
  }

  void when(const Expr& condition, Callback<void()> body) {
    size_t guards = nest_.guards.size();
    bool alwaysRuns = nest_.alwaysRuns;
    assume(condition);
    body();
    nest_.guards.resize(guards);
    nest_.alwaysRuns = alwaysRuns;
  }

  void asUpdate(const Stmt& stmt, Callback<void()> body) {
    if (!accumulators_.empty() || snapshot || stmt.as<For>() || stmt.as<Block>()) return body();
    if (std::optional<Update> update = matchUpdate(stmt); update && update->commutes) {
      ++updates_;
      for (const Store& store : update->stores) accumulators_.push_back(store.buffer);
    }
    body();
    accumulators_.clear();
  }

  void read(const Expr& expr) {
    if (!readsMemory(expr) || !isRecording()) return;
    if (const auto* data = expr.as<BufferData>()) return recordAll(data->buffer, kReadAndWrite);
    switch (expr.op()) {
      case Op::Prefetch: return;
      case Op::AddressOf:
        if (const auto* element = expr[0].as<Load>()) recordAll(element->buffer, kReadAndWrite);
        return;
      case Op::AccessPtr:
        if (!expr[1].as<BufferData>()) break;
        return recordAll(expr[1].as<BufferData>()->buffer, expr[4].constant().value_or(kReadAndWrite));
      case Op::IfThenElse:
        read(expr[0]);
        when(expr[0], [&] { read(expr[1]); });
        return when(logicalNot(expr[0]), [&] { read(expr[2]); });
      case Op::Let: bind(Var::from(expr[0]), expr[1]); return read(expr[2]);
      default: break;
    }
    for (const Expr& operand : expr.operands()) read(operand);
    if (const auto* element = expr.as<Load>()) {
      record(element->buffer, element->indices(), element->mask(), false, element->span);
    }
  }

  static Range anyValueOf(DType type, Interval known) {
    constexpr int64_t kFar = int64_t{1} << 40;
    Interval range = intersection(intersection(known, Interval::of(type)), {-kFar, kFar});
    return {intImm(range.low, kInt64), intImm(range.high - range.low + 1, kInt64)};
  }

  /// One lane of an index, with each part that is not known from the loops made a loop of its own.
  static Expr scalarIndex(const Expr& index, const Expr& lane, Access& access) {
    if (!index.type().isVector() && !readsMemory(index)) return index;
    Op op = index.op();
    if (op == Op::Broadcast) return scalarIndex(index[0], lane, access);
    if (op == Op::Ramp)
      return scalarIndex(index[0], lane, access) + scalarIndex(index[1], lane, access) * lane;
    if (op == Op::Cast && index[0].type().isInteger()) {
      return cast(index.type().element(), scalarIndex(index[0], lane, access));
    }
    if (op >= Op::Add && op <= Op::Max) {
      Expr left = scalarIndex(index[0], lane, access);
      return binary(op, left, scalarIndex(index[1], lane, access));
    }
    access.isOpaque = true;
    access.nest.loops.push_back({0, Var("value", index.type().element()), anyValueOf(index.type(), {})});
    return access.nest.loops.back().var;
  }

  static std::vector<Expr> anyElement(const std::vector<Range>& box, Access& access) {
    std::vector<Expr> indices;
    access.isOpaque = true;
    for (const Range& range : box) {
      access.nest.loops.push_back({0, Var("element", range.extent.type()), rangeOf(range.extent)});
      indices.push_back(range.min + access.nest.loops.back().var);
    }
    return indices;
  }

  /// Follows views to the buffer that owns the memory. Nothing for `indices` stands for every element.
  void record(Buffer buffer, std::optional<std::vector<Expr>> indices, const Expr& mask, bool isWrite,
              Span span) {
    if (!isRecording() || (wanted && !views_.contains(buffer) && !llvm::is_contained(*wanted, buffer)))
      return;
    Access access{.isWrite = isWrite,
                  .nest = nest_,
                  .order = ++order_,
                  .block = block_,
                  .blocks = blocks_,
                  .inInit = inInit_,
                  .update = llvm::is_contained(accumulators_, buffer) ? updates_ : 0,
                  .span = span};
    if (mask) access.nest.alwaysRuns = false;
    Expr lane;
    if (indices && !indices->empty() && indices->back().type().isVector()) {
      access.nest.loops.push_back({0, Var("lane", kInt32), rangeOf(intImm(indices->back().type().lanes))});
      lane = access.nest.loops.back().var;
    }
    auto toScalars = [&] {
      for (Expr& index : *indices) index = scalarIndex(resolve(index), lane, access);
    };
    if (indices) toScalars();
    for (auto view = views_.find(buffer); view != views_.end(); view = views_.find(buffer)) {
      if (const auto* const* alias = std::get_if<const DeclBuffer*>(&view->second)) {
        if (indices) indices = indicesInSource(**alias, *indices);
        buffer = (*alias)->source;
      } else {
        const Region& source = std::get<const MatchBuffer*>(view->second)->source;
        indices = indices && buffer->type == source.buffer->type ? shifted(*indices, source.ranges)
                                                                 : anyElement(source.ranges, access);
        buffer = source.buffer;
      }
      if (indices) toScalars();
    }
    if (wanted && !llvm::is_contained(*wanted, buffer)) return;
    access.indices = indices ? std::move(*indices) : anyElement(wholeRegion(buffer).ranges, access);
    for (size_t i = nest_.loops.size(); i < access.nest.loops.size(); ++i) {
      access.nest.loops[i].range.extent = resolve(access.nest.loops[i].range.extent);
    }
    if (auto depth = allocationDepths_.find(buffer); depth != allocationDepths_.end())
      access.allocationDepth = depth->second;
    access.buffer = std::move(buffer);
    accesses.push_back(std::move(access));
  }

  static std::vector<Expr> shifted(const std::vector<Expr>& indices, const std::vector<Range>& ranges) {
    std::vector<Expr> result;
    size_t dropped = ranges.size() - indices.size();
    for (size_t axis = 0; axis < ranges.size(); ++axis) {
      result.push_back(axis < dropped ? ranges[axis].min : ranges[axis].min + indices[axis - dropped]);
    }
    return result;
  }

  void recordAll(const Buffer& buffer, int64_t directions) {
    if (directions & 1) record(buffer, std::nullopt, {}, false, block_.span());
    if (directions & 2) record(buffer, std::nullopt, {}, true, block_.span());
  }

  static constexpr int64_t kReadAndWrite = 3;

  size_t depth_ = 0;
  Nest nest_;
  VarMap<Expr> values_;
  BufferMap<std::variant<const MatchBuffer*, const DeclBuffer*>> views_;
  std::vector<Buffer> wantedViews_;
  /// Of the buffers that are allocated inside a loop.
  BufferMap<size_t> allocationDepths_;
  Stmt block_;
  std::vector<NodeId> blocks_;
  std::vector<Buffer> accumulators_;
  bool inInit_ = false;
  int order_ = 0;
  int updates_ = 0;
};

Context contextAt(const Function& function, const Path& path, bool inside) {
  Context context;
  Collector collector;
  collector.path = &path;
  collector.snapshot = &context;
  collector.snapshotInside = inside;
  collector.visit(path.front());
  context.facts = context.nest.facts(Facts(function));
  return context;
}

}  // namespace

Domain Nest::domain(size_t firstLoop) const {
  Domain result;
  for (size_t i = firstLoop; i < loops.size(); ++i) result.push_back({loops[i].var, loops[i].range});
  return result;
}

Facts Nest::facts(const Facts& outer) const {
  Facts result = outer;
  for (const EnclosingLoop& loop : loops) result = result.with(loop.var, loop.range);
  for (const Expr& guard : guards) result = result.assuming(guard);
  return result;
}

std::optional<size_t> Nest::depthOf(NodeId loop) const {
  for (size_t i = 0; i < loops.size(); ++i) {
    if (loops[i].id == loop) return i;
  }
  return std::nullopt;
}

bool Access::isUnder(NodeId loopOrBlock) const {
  return llvm::is_contained(blocks, loopOrBlock) || nest.depthOf(loopOrBlock);
}

Context contextOf(const Function& function, const Path& path) { return contextAt(function, path, false); }

Context contextInside(const Function& function, const Path& path) { return contextAt(function, path, true); }

Accesses collectAccesses(const Function& function) { return collectAccesses(function, Path{function.body}); }

Accesses collectAccesses(const Function& /*function*/, const Path& path) {
  Collector collector;
  collector.path = &path;
  collector.visit(path.front());
  return std::move(collector.accesses);
}

Accesses collectAccesses(const Function& function, const std::vector<Buffer>& buffers) {
  Collector collector;
  collector.wanted = &buffers;
  collector.visit(function.body);
  return std::move(collector.accesses);
}

BufferUses bufferUses(const Stmt& stmt) {
  BufferUses result;
  auto add = [](std::vector<Buffer>& list, const Buffer& buffer) {
    if (!llvm::is_contained(list, buffer)) list.push_back(buffer);
  };
  auto addPointer = [&](const Buffer& buffer) {
    for (auto* list : {&result.reads, &result.writes, &result.aliased}) add(*list, buffer);
  };
  std::vector<std::pair<Buffer, Buffer>> views;
  auto addReads = [&](const Expr& expr) {
    if (!readsMemory(expr)) return;
    walk(expr, [&](const Expr& node) {
      if (const auto* element = node.as<Load>()) add(result.reads, element->buffer);
      if (const auto* data = node.as<BufferData>()) addPointer(data->buffer);
      if (node.op() == Op::AddressOf && node[0].as<Load>()) addPointer(node[0].as<Load>()->buffer);
    });
  };
  walk(stmt, [&](const Stmt& inner) {
    if (const auto* block = inner.as<Block>()) {
      addReads(block->predicate);
      for (const BlockIter& iter : block->iters) addReads(iter.binding);
      for (const MatchBuffer& matched : block->matches) {
        views.emplace_back(matched.view, matched.source.buffer);
        for (const Range& range : matched.source.ranges) addReads(range.min);
      }
      return;
    }
    forEachOwnExpr(inner, addReads);
    if (const auto* store = inner.as<Store>()) add(result.writes, store->buffer);
    if (const auto* alias = inner.as<DeclBuffer>()) views.emplace_back(alias->view, alias->source);
  });
  for (auto view = views.rbegin(); view != views.rend(); ++view) {
    add(result.aliased, view->second);
    for (auto* list : {&result.reads, &result.writes}) {
      if (std::erase(*list, view->first) != 0) add(*list, view->second);
    }
  }
  return result;
}

}  // namespace tirc
