#include "tirc/ir/analysis/regions.h"

#include <algorithm>

#include "tirc/ir/arith/affine.h"
#include "tirc/ir/build.h"
#include "tirc/ir/traverse.h"

namespace tirc {
namespace {

class RegionFinder {
 public:
  explicit RegionFinder(const Block& block) : block_(block), hidden_(block.allocations) {}

  BlockRegions run() && {
    if (block_.init) visit(block_.init);
    visit(block_.body);
    if (block_.init) {
      std::erase_if(result_.reads,
                    [&](const Region& read) { return find(result_.writes, read.buffer) != nullptr; });
    }
    return std::move(result_);
  }

 private:
  static Region* find(std::vector<Region>& regions, const Buffer& buffer) {
    auto found =
        std::find_if(regions.begin(), regions.end(), [&](const Region& r) { return r.buffer == buffer; });
    return found == regions.end() ? nullptr : &*found;
  }

  /// Iterators of extent 1 stay unknown, so that they stay in the regions as TVM keeps them.
  const Facts& facts() {
    if (facts_) return *facts_;
    facts_.emplace();
    for (const BlockIter& iter : block_.iters) {
      facts_ = facts_->with(
          iter.var, iter.domain.extent.is(1) ? Range{iter.domain.min, iter.domain.extent + 1} : iter.domain);
    }
    return *facts_;
  }

  void when(const Expr& condition, Callback<void()> body) {
    conditions_.push_back(substitute(condition, values_));
    body();
    conditions_.pop_back();
  }

  void visit(const Stmt& stmt) {
    auto visitParts = [&] {
      forEachOwnExpr(stmt, [&](const Expr& expr) { read(expr); });
      forEachChild(stmt, [&](const Stmt& child) { visit(child); });
    };
    match(
        stmt,
        [&](const For& loop) {
          loops_.push_back({loop.var, {substitute(loop.min, values_), substitute(loop.extent, values_)}});
          visitParts();
          loops_.pop_back();
        },
        [&](const Block& inner) {
          for (const BlockIter& iter : inner.iters) bind(iter.var, iter.binding);
          when(inner.predicate, [&] {
            for (const Region& region : inner.reads) add(result_.reads, region);
            for (const Region& region : inner.writes) add(result_.writes, region);
          });
        },
        [&](const Store& store) {
          add(result_.writes, elementOf(store.buffer, store.indices));
          visitParts();
        },
        [&](const If& branch) {
          read(branch.condition);
          when(branch.condition, [&] { visit(branch.then); });
          if (branch.otherwise) when(logicalNot(branch.condition), [&] { visit(branch.otherwise); });
        },
        [&](const Let& binding) {
          bind(binding.var, binding.value);
          visitParts();
        },
        [&](const Allocate& allocation) {
          hidden_.insert(hidden_.end(), allocation.buffers.begin(), allocation.buffers.end());
          visitParts();
        },
        [&](const DeclBuffer& alias) {
          sources_[alias.view] = alias.source;
          visitParts();
        },
        [&](const auto&) { visitParts(); });
  }

  void bind(const Var& var, const Expr& value) {
    // A long chain of bindings would double in size at each link; its end stands for any value instead.
    constexpr uint32_t kMostNodes = 500;
    Expr resolved = substitute(value, values_);
    values_[var] = resolved.get()->size > kMostNodes ? call(Op::Undef, var.type(), {}) : resolved;
  }

  void addPointer(const Buffer& buffer, int64_t directions) {
    result_.hasOpaqueAccess = result_.hasOpaqueAccess || directions == kReadAndWrite;
    if (directions & 1) add(result_.reads, wholeRegion(buffer));
    if (directions & 2) add(result_.writes, wholeRegion(buffer));
  }

  void read(const Expr& expr) {
    if (const auto* data = expr.as<BufferData>()) return addPointer(data->buffer, kReadAndWrite);
    if (expr.op() == Op::AccessPtr && expr[1].as<BufferData>()) {
      return addPointer(expr[1].as<BufferData>()->buffer, expr[4].constant().value_or(kReadAndWrite));
    }
    if (expr.op() == Op::IfThenElse) {
      read(expr[0]);
      when(expr[0], [&] { read(expr[1]); });
      return when(logicalNot(expr[0]), [&] { read(expr[2]); });
    }
    if (expr.op() == Op::Let) bind(Var::from(expr[0]), expr[1]);
    if (const auto* element = expr.as<Load>())
      add(result_.reads, elementOf(element->buffer, element->indices()));
    for (const Expr& operand : expr.operands()) read(operand);
  }

  static Region elementOf(const Buffer& buffer, const std::vector<Expr>& indices) {
    Region region{buffer};
    for (const Expr& index : indices) region.ranges.push_back(pointAt(index));
    return region;
  }

  Range between(const Bounds& bounds, const Expr& size) {
    if (!bounds.low || !bounds.high) return rangeOf(size);
    Expr extent = facts().simplify(bounds.high - bounds.low + 1);
    return {cast(extent.type(), bounds.low), extent};
  }

  /// A range over the inner loops, in terms of what is in scope at the block.
  Range widen(Range range, const Expr& size) {
    range = {substitute(range.min, values_), substitute(range.extent, values_)};
    if (anyNode(range.min, [](const Expr& node) { return node.op() == Op::Undef; })) return rangeOf(size);
    std::vector<Var> vars = variablesOf(loops_);
    if (!range.min.type().isVector() && !usesAny(range.min, vars) && !usesAny(range.extent, vars))
      return range;
    if (readsMemory(range.min) || readsMemory(range.extent)) return rangeOf(size);
    Bounds first = relax(facts(), range.min, loops_, conditions_);
    if (range.extent.is(1)) return between(first, size);
    return between({first.low, relax(facts(), range.min + range.extent - 1, loops_, conditions_).high}, size);
  }

  void add(std::vector<Region>& regions, Region region) {
    for (auto alias = sources_.find(region.buffer); alias != sources_.end();
         alias = sources_.find(region.buffer)) {
      region = wholeRegion(alias->second);
    }
    for (auto matched = block_.matches.rbegin(); matched != block_.matches.rend(); ++matched) {
      if (matched->view != region.buffer || region.ranges.size() > matched->source.ranges.size()) continue;
      Region source = matched->source;
      size_t dropped = source.ranges.size() - region.ranges.size();
      for (size_t axis = 0; axis < region.ranges.size(); ++axis) {
        Range& range = source.ranges[dropped + axis];
        range = {range.min + region.ranges[axis].min, region.ranges[axis].extent};
      }
      region = std::move(source);
    }
    if (std::find(hidden_.begin(), hidden_.end(), region.buffer) != hidden_.end()) return;
    // The verifier reports a wrong rank, but runs after the regions are inferred.
    if (region.ranges.size() != region.buffer.rank()) region = wholeRegion(region.buffer);
    Region* known = find(regions, region.buffer);
    for (size_t axis = 0; axis < region.ranges.size(); ++axis) {
      const Expr& size = region.buffer->shape[axis];
      Range& range = region.ranges[axis] = widen(region.ranges[axis], size);
      if (!known) continue;
      Range& old = known->ranges[axis];
      if (equal(old.min, range.min) && equal(old.extent, range.extent)) continue;
      auto ends = [](const Range& r) { return Bounds{r.min, r.min + r.extent - 1}; };
      old = readsMemory(old.min) || readsMemory(range.min)
                ? rangeOf(size)
                : between(unite(facts(), ends(old), ends(range)), size);
    }
    if (!known) regions.push_back(std::move(region));
  }

  static constexpr int64_t kReadAndWrite = 3;

  const Block& block_;
  std::vector<Buffer> hidden_;
  BufferMap<Buffer> sources_;
  std::optional<Facts> facts_;
  Domain loops_;
  VarMap<Expr> values_;
  std::vector<Expr> conditions_;
  BlockRegions result_;
};

}  // namespace

BlockRegions inferRegions(const Block& block) { return RegionFinder(block).run(); }

Block withInferredRegions(Block block) {
  BlockRegions regions = inferRegions(block);
  block.reads = std::move(regions.reads);
  block.writes = std::move(regions.writes);
  return block;
}

}  // namespace tirc
