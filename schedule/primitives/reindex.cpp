#include "tirc/schedule/primitives/reindex.h"

#include <llvm/ADT/STLExtras.h>

#include "tirc/ir/build.h"
#include "tirc/ir/text/printer.h"
#include "tirc/schedule/primitives/buffer_scope.h"
#include "tirc/schedule/primitives/index_maps.h"
#include "tirc/schedule/primitives/replica.h"

namespace tirc {
namespace {

/// The one index, over its iterators, at which a block uses a buffer.
std::vector<Expr> onlyIndex(const Edit& edit, const Stmt& stmt, const Buffer& buffer) {
  requirePlainAccesses(edit, stmt, buffer, "use `cache_read` or `cache_write`");
  const Block& block = stmt.to<Block>();
  std::vector<Var> inner;
  Stmt code = rewrite(sequence({block.init, block.body}), [](const Stmt& child) {
    const auto* let = child.as<Let>();
    return let && !readsMemory(let->value) ? substitute(let->body, {{let->var, let->value}}) : child;
  });
  Accesses accesses;
  walk(code, [&](const Stmt& child) {
    const auto* store = child.as<Store>();
    if (store && store->buffer == buffer)
      accesses.push_back({.indices = store->indices, .span = store->span});
  });
  walkExprs(code, [&](const Expr& node) {
    const auto* read = node.as<Load>();
    if (read && read->buffer == buffer) accesses.push_back({.indices = read->indices(), .span = read->span});
    if (node.op() == Op::Let) inner.push_back(Var::from(node[0]));
  });
  auto refusal = [&](const Span& span, std::string_view reason) {
    return error("several-indices", "block `{}` does not use `{}` at one index: {}", block.name, buffer->name,
                 reason)
        .at(edit.function.locate(span))
        .help("use `cache_read` or `cache_write`, and then `transform_layout`");
  };
  if (accesses.empty()) throw refusal(block.span, "it never touches it");
  walk(code, [&](const Stmt& child) { llvm::append_range(inner, variablesDeclaredBy(child)); });
  const std::vector<Expr>& first = accesses.front().indices;
  for (const Access& access : accesses) {
    if (llvm::any_of(access.indices, [&](const Expr& index) { return usesAny(index, inner); })) {
      throw refusal(access.span, fmt::format("[{}] varies within one instance", toText(access.indices)));
    }
    if (!equal(access.indices, first)) {
      throw refusal(access.span,
                    fmt::format("it uses both [{}] and [{}]", toText(first), toText(access.indices)));
    }
  }
  return first;
}

void requireDistinct(const Facts& facts, const Domain& iterators, const std::vector<Expr>& indices,
                     const Buffer& buffer) {
  Injectivity injectivity = isInjective(facts, {iterators, {}, indices});
  if (injectivity) return;
  Error refusal =
      error("layout-collision", "two instances of the block {} share one element of `{}`, at [{}]",
            injectivity.answer.refuted() ? "would" : "might", buffer->name, toText(indices));
  if (injectivity.answer.refuted()) refusal.diagnostic().notes.push_back(injectivity.collision);
  throw std::move(refusal).help("use `cache_read` or `cache_write`, and then `transform_layout`");
}

/// A cache for one block, with a cell for each value of the iterators in its index.
class Reindexing {
 public:
  Reindexing(Edit& edit, const BlockRef& block, const Buffer& buffer, Side side)
      : edit_(edit),
        scope_(edit, block, buffer),
        buffer_(buffer),
        side_(side),
        index_(onlyIndex(edit, scope_.path().back(), buffer)) {
    if (side == Side::Read) scope_.requireReadOnly(scope_.self());
  }

  /// Drops the iterators that cannot move the index, except for those of extent 1, which keep a dimension.
  void simplifyIndex(const Facts& outside, Domain iterators) {
    for (VarRange& axis : iterators) {
      if (axis.range.extent.is(1)) axis.range.extent = axis.range.extent + 1;
    }
    for (Expr& index : index_) {
      Expr simpler = within(outside, iterators).simplify(index);
      if (variablesOf(simpler).size() < variablesOf(index).size()) index = simpler;
    }
  }

  const BufferScope& scope() const { return scope_; }
  const std::vector<Expr>& index() const { return index_; }

  /// The block and its loops beneath a site's host.
  BlockNest nestAt(const Site& site) const { return nestFrom(edit_, scope_.path(), site.host.size() - 1); }

  /// `cache` is indexed by `point`, over `iterators`, and `replicate` makes a block for a copy at the site.
  BlockRef apply(const Site& site, const BufferNode& cache, const Domain& iterators,
                 const std::vector<Expr>& point, const std::string& copyName, Callback<Replica()> replicate) {
    const Function& function = edit_.function;
    Staging staging = scope_.stage(site.host, {scope_.self()}, cache.scope);
    staging.cache = Buffer(cache);
    staging.point = point;
    requireMovableIndex(site, iterators);
    requireDistinct(factsAt(function, site.host), iterators, point, staging.cache);
    auto copyAt = [&](size_t position, const std::string& name,
                      const Accesses* writes) -> std::optional<Copy> {
      Replica replica = replicate();
      std::optional<Expr> guard =
          copyGuard(replica.facts, buffer_, substitute(index_, replica.bindings), writes);
      if (!guard) return std::nullopt;
      replica.block.name = name;
      // `and` evaluates both of its sides, and a load in the guard is in range only under the predicate.
      if (replica.block.predicate && readsMemory(*guard))
        guard = ifThenElse(replica.block.predicate, *guard, boolImm(false));
      replica.block.predicate = both(replica.block.predicate, *guard);
      replica.block.body = selfCopy(buffer_, substitute(index_, replica.iterators));
      return Copy{replica.nest(), replica.block.id, substitute(point, replica.iterators), position};
    };
    std::optional<Conflict> hazard;
    if (side_ == Side::Write) {
      requireDistinct(factsAt(function, site.host), iterators, index_, buffer_);
      hazard = planCopyOut(function, staging,
                           [&](const Accesses* writes) { return copyAt(site.position, copyName, writes); });
    }
    if (side_ == Side::Read || hazard) {
      staging.in = side_ == Side::Read
                       ? copyAt(site.position, copyName, nullptr)
                       : copyAt(*scope_.positionIn(site.host, scope_.self()), copyName + "_in", nullptr);
      staging.inHoldsReads = true;
      hazard = findStagingHazard(function, staging);
    }
    if (hazard)
      throw stagingRefusal(function, staging, *hazard,
                           "use `cache_read` or `cache_write`, which can copy more often");
    applyStaging(edit_, staging);
    return BlockRef(staging.out ? staging.out->block : staging.in->block);
  }

 private:
  /// The copy evaluates the index too, at another time and for every value of the iterators.
  void requireMovableIndex(const Site& site, const Domain& iterators) const {
    const Path& path = scope_.path();
    std::vector<Var> loops;
    for (size_t position = site.host.size() - 1; position + 1 < path.size(); ++position) {
      llvm::append_range(loops, variablesDeclaredBy(path[position]));
    }
    Facts facts = within(factsAt(edit_.function, site.host), iterators);
    for (const Expr& index : index_) {
      bool isStuck =
          usesAny(index, loops) || anyNode(index, [&](const Expr& node) {
            const auto* read = node.as<Load>();
            if (!read) return hasEffects(node.op());
            Declaration declaration = declarationOf(path, read->buffer);
            return declaration.position >= scope_.home().size() ||
                   !facts.prove(insideBuffer(read->buffer, read->indices())) ||
                   llvm::any_of(onlyWrites(collectAccesses(edit_.function, site.host)),
                                [&](const Access& write) { return write.buffer == declaration.owner; });
          });
      if (!isStuck) continue;
      throw error("several-indices", "the index `{}` of `{}` depends on more than the block's iterators",
                  toText(index), buffer_->name)
          .at(edit_.locate(path.back()))
          .help("use `cache_read` or `cache_write`");
    }
  }

  Edit& edit_;
  BufferScope scope_;
  Buffer buffer_;
  Side side_;
  std::vector<Expr> index_;
};

BlockRef reindexCache(Edit& edit, const BlockRef& block, const Buffer& buffer, Side side,
                      const std::string& storage, const IndexMap& map) {
  requireStorageScope(storage);
  Reindexing reindexing(edit, block, buffer, side);
  const BufferScope& scope = reindexing.scope();
  scope.requireOneProducer();
  Site site = side == Side::Read ? scope.siteForReading(scope.self()) : scope.siteForWriting({scope.self()});
  Domain all = requireIteratorDomain(edit, wholeNest(edit, scope.path()));
  requireMapInputs(map, all.size(), "iterator of the block");
  bool isWide = llvm::any_of(all, [](const VarRange& axis) { return axis.var.type().bits == 64; });
  IndexMap typed = retyped(map, isWide ? kInt64 : kInt32);
  std::vector<Expr> point = typed.apply(indicesOf(all));
  Domain iterators = usedBy(all, reindexing.index());
  if (Domain mapped = usedBy(all, point); variablesOf(mapped) != variablesOf(iterators)) {
    throw error("index-map-iterators", "the map uses the iterators ({}), but the index of `{}` uses ({})",
                toText(indicesOf(mapped)), buffer->name, toText(indicesOf(iterators)))
        .at(edit.locate(scope.path().back()))
        .help("use the same iterators, so that the cache has one place for each element");
  }
  BufferNode cache{.name = fmt::format("{}_{}", buffer->name, storage),
                   .type = buffer->type,
                   .shape = shapeOfImage(factsAt(edit.function, scope.home()), {iterators, {}, point}),
                   .scope = storage,
                   .axisSeparators = map.separators};
  BlockNest nest = reindexing.nestAt(site);
  return reindexing.apply(site, cache, iterators, point, cache.name,
                          [&] { return replicaOverLoops(nest, iterators); });
}

}  // namespace

BlockRef ReIndex::apply(Edit& edit) const {
  const Buffer& source = buffer.buffer;
  bool isRead = buffer.side == Side::Read;
  Reindexing reindexing(edit, block, source, *buffer.side);
  Site site = reindexing.scope().sitesBefore(reindexing.scope().self()).front();
  if (!isRead) ++site.position;
  BlockNest nest = reindexing.nestAt(site);
  Domain all = requireIteratorDomain(edit, nest);
  reindexing.simplifyIndex(nest.outside, all);
  Domain iterators = usedBy(all, reindexing.index());
  BufferNode cache{.name = source->name + "_reindex", .type = source->type, .scope = source->scope};
  std::vector<Expr> point;
  for (const auto& [var, range] : iterators) {
    Expr origin = nest.outside.prove(ge(range.min, 0)) ? intImm(0, var.type()) : range.min;
    point.push_back(var - origin);
    cache.shape.push_back(nest.outside.simplify(range.min + range.extent - origin));
  }
  return reindexing.apply(site, cache, iterators, point, isRead ? cache.name + "_reindex" : cache.name,
                          [&] { return replicaOverDomain(nest.outside, iterators); });
}

BlockRef ReindexCacheRead::apply(Edit& edit) const {
  return reindexCache(edit, block, buffer.buffer, Side::Read, scope, map);
}

BlockRef ReindexCacheWrite::apply(Edit& edit) const {
  return reindexCache(edit, block, buffer.buffer, Side::Write, scope, map);
}

}  // namespace tirc
