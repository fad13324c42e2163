#include "tirc/schedule/primitives/buffer_rewrite.h"

#include <llvm/ADT/STLExtras.h>

#include "tirc/ir/analysis/regions.h"
#include "tirc/ir/build.h"

namespace tirc {
namespace {

bool hasVectorIndex(const std::vector<Expr>& indices) {
  return !indices.empty() && indices.back().type().isVector();
}

bool ownExprsHave(const Stmt& stmt, Callback<bool(const Expr&)> test) {
  bool found = false;
  forEachOwnExpr(stmt, [&](const Expr& expr) { found = found || anyNode(expr, test); });
  return found;
}

/// The first statement that passes the test, among those that mention one of the buffers.
Stmt findFirst(const Stmt& stmt, const std::vector<Buffer>& buffers, StmtTest test) {
  Stmt found;
  walk(
      stmt, [&](const Stmt& inner) { return !found && mayMentionAny(inner, buffers); },
      [&](const Stmt& inner) {
        if (test(inner)) found = inner;
      });
  return found;
}

class Redirector {
 public:
  explicit Redirector(const Redirection& redirection) : to_(redirection) {}

  Stmt operator()(const Facts& facts, const Stmt& stmt) const {
    Stmt result = mapChildren(stmt, [&](const Stmt& child) {
      return child.mayMention(to_.from) ? (*this)(factsBeneath(facts, stmt, child), child) : child;
    });
    result = mapOwnExprs(result, [&](const Expr& expr) { return (*this)(facts, expr); });
    if (const auto* store = result.as<Store>(); store && store->buffer == to_.from) {
      return Store{to_.to, to_.indices(facts, store->indices), store->value, store->mask, store->span};
    }
    if (const auto* alias = result.as<DeclBuffer>(); alias && alias->source == to_.from) {
      return DeclBuffer{alias->view, to_.to, alias->body, alias->span};
    }
    if (const auto* allocation = result.as<Allocate>();
        allocation && llvm::is_contained(allocation->buffers, to_.from)) {
      Allocate copy = *allocation;
      llvm::replace(copy.buffers, to_.from, to_.to);
      return copy;
    }
    const auto* block = result.as<Block>();
    return block && mentions(*block) ? inHeader(factsBeneath(facts, stmt, block->body), *block) : result;
  }

 private:
  Expr operator()(const Facts& facts, const Expr& expr) const {
    return rewrite(expr, [&](const Expr& node) {
      if (const auto* read = node.as<Load>(); read && read->buffer == to_.from) {
        return load(to_.to, to_.indices(facts, read->indices()), read->mask(), read->span);
      }
      const auto* data = node.as<BufferData>();
      return data && data->buffer == to_.from ? bufferData(to_.to) : node;
    });
  }

  bool mentions(const Block& block) const {
    return findRegion(block.reads, to_.from) || findRegion(block.writes, to_.from) ||
           llvm::is_contained(block.allocations, to_.from) ||
           llvm::any_of(block.matches,
                        [&](const MatchBuffer& view) { return view.source.buffer == to_.from; });
  }

  Stmt inHeader(const Facts& facts, Block block) const {
    auto update = [&](Region& region, const Buffer& view) {
      if (region.buffer == to_.from) region = {to_.to, to_.ranges(facts, region.ranges, view)};
    };
    for (Region& region : block.reads) update(region, {});
    for (Region& region : block.writes) update(region, {});
    for (MatchBuffer& matched : block.matches) update(matched.source, matched.view);
    llvm::replace(block.allocations, to_.from, to_.to);
    return block;
  }

  const Redirection& to_;
};

}  // namespace

void requireStorageScope(std::string_view scope) {
  static const std::vector<std::string> kScopes = {
      "global",         "shared",          "local",           "warp",
      "texture",        "wmma.matrix_a",   "wmma.matrix_b",   "wmma.accumulator",
      "amx.tmm",        "m16n8k8.matrixA", "m16n8k8.matrixB", "m16n8k8.matrixC",
      "metal.simdgroup"};
  for (const std::string& base : kScopes) {
    if (scope == base || scope.starts_with(base + ".")) return;
  }
  throw error("unknown-scope", "`{}` is not a storage scope", scope)
      .help(suggestName(scope, kScopes))
      .note("the usual scopes are `global`, `shared` and `local`, which take a tag as in `global.vtcm`");
}

bool sharesMemoryAcross(const For& loop, std::string_view scope) {
  if (loop.loopKind != LoopKind::ThreadBinding) return false;
  if (scope.starts_with("warp")) return loop.thread == "threadIdx.x";
  return scope.starts_with("global") || (scope.starts_with("shared") && !loop.thread.starts_with("blockIdx"));
}

Declaration declarationOf(const Path& path, const Buffer& buffer) {
  for (size_t position = path.size(); position-- > 0;) {
    Buffer source;
    bool isOwned = false;
    if (const auto* block = path[position].as<Block>()) {
      isOwned = llvm::is_contained(block->allocations, buffer);
      for (const MatchBuffer& matched : block->matches) {
        if (matched.view == buffer) source = matched.source.buffer;
      }
    } else if (const auto* allocation = path[position].as<Allocate>()) {
      isOwned = llvm::is_contained(allocation->buffers, buffer);
    } else if (const auto* alias = path[position].as<DeclBuffer>(); alias && alias->view == buffer) {
      source = alias->source;
    }
    if (isOwned) return {Declaration::Kind::Scratch, position, buffer};
    if (source) return {Declaration::Kind::View, position, declarationOf(path, source).owner};
  }
  return {Declaration::Kind::Parameter, 0, buffer};
}

std::vector<Buffer> ownersOf(const Path& path, const Stmt& code) {
  BufferUses buffers = bufferUses(code);
  std::vector<Buffer> owners;
  for (const Buffer& buffer : llvm::concat<const Buffer>(buffers.reads, buffers.writes)) {
    Buffer owner = declarationOf(path, buffer).owner;
    if (!llvm::is_contained(owners, owner)) owners.push_back(owner);
  }
  return owners;
}

Declaration requireOwner(const Edit& edit, const Path& path, const Buffer& buffer) {
  Declaration declaration = declarationOf(path, buffer);
  if (declaration.kind != Declaration::Kind::View) return declaration;
  throw error("buffer-is-view", "`{}` is only a view of `{}`", buffer->name, declaration.owner->name)
      .at(edit.function.locate(buffer->span), "the view")
      .help(fmt::format("apply the step to `{}`, through a block that lists it", declaration.owner->name));
}

Declaration requireScratch(const Edit& edit, const Path& path, const Buffer& buffer, std::string_view help) {
  Declaration declaration = requireOwner(edit, path, buffer);
  if (declaration.kind == Declaration::Kind::Scratch) return declaration;
  throw error("buffer-is-parameter", "`{}` is a parameter, so the caller sees it", buffer->name)
      .at(edit.function.locate(buffer->span), "the parameter")
      .help(std::string(help));
}

std::vector<Buffer> viewsOf(const Stmt& stmt, const Buffer& buffer) {
  std::vector<Buffer> views;
  auto enters = [&](const Stmt& inner) { return inner.mayMention(buffer) || mayMentionAny(inner, views); };
  walk(stmt, enters, [&](const Stmt& inner) {
    if (!inner.as<Block>()) return;
    for (const MatchBuffer& matched : inner.to<Block>().matches) {
      const Buffer& source = matched.source.buffer;
      if (source == buffer || llvm::is_contained(views, source)) views.push_back(matched.view);
    }
  });
  return views;
}

bool fixesStrides(const Buffer& view) {
  return !view->strides.empty() && llvm::any_of(llvm::drop_end(view->strides), [](const Expr& stride) {
    return stride.constant().has_value();
  });
}

Stmt findAddressUse(const Stmt& stmt, const Buffer& buffer) {
  std::vector<Buffer> names = viewsOf(stmt, buffer);
  names.push_back(buffer);
  return findFirst(stmt, names, [&](const Stmt& inner) {
    if (const auto* alias = inner.as<DeclBuffer>()) return llvm::is_contained(names, alias->source);
    return ownExprsHave(inner, [&](const Expr& node) {
      if (const auto* data = node.as<BufferData>()) return llvm::is_contained(names, data->buffer);
      const Load* element = node.op() == Op::AddressOf ? node[0].as<Load>() : nullptr;
      return element && llvm::is_contained(names, element->buffer);
    });
  });
}

void requirePlainAccesses(const Edit& edit, const Stmt& stmt, const Buffer& buffer, std::string_view help) {
  auto refusal = [&](Span span, std::string_view how) {
    return error("opaque-access", "`{}` is also used {}", buffer->name, how)
        .at(edit.function.locate(span))
        .help(std::string(help));
  };
  if (std::vector<Buffer> views = viewsOf(stmt, buffer); !views.empty()) {
    throw refusal(views.front()->span, fmt::format("through the view `{}`", views.front()->name));
  }
  if (Stmt use = findAddressUse(stmt, buffer)) throw refusal(use.span(), "through its address");
  Stmt vectorUse = findFirst(stmt, {buffer}, [&](const Stmt& inner) {
    const auto* store = inner.as<Store>();
    if (store && store->buffer == buffer && (store->mask || hasVectorIndex(store->indices))) return true;
    return ownExprsHave(inner, [&](const Expr& node) {
      const auto* read = node.as<Load>();
      return read && read->buffer == buffer && (read->mask() || hasVectorIndex(read->indices()));
    });
  });
  if (vectorUse) throw refusal(vectorUse.span(), "by a vector or masked access");
}

const Region* findRegion(const std::vector<Region>& regions, const Buffer& buffer) {
  auto found = llvm::find_if(regions, [&](const Region& region) { return region.buffer == buffer; });
  return found == regions.end() ? nullptr : &*found;
}

Stmt redirect(const Facts& facts, const Stmt& stmt, const Redirection& redirection) {
  BufferMap<Buffer> movedViews;
  for (const Buffer& view : viewsOf(stmt, redirection.from)) {
    if (view->scope == redirection.to->scope) continue;
    BufferNode fields = *view;
    fields.scope = redirection.to->scope;
    movedViews[view] = Buffer(std::move(fields));
  }
  return replaceBuffers(Redirector(redirection)(facts, stmt), movedViews);
}

Stmt withoutAllocation(const Stmt& stmt, const Buffer& buffer) {
  return rewrite(stmt, mayMention(buffer), [&](const Stmt& inner) -> Stmt {
    if (const auto* block = inner.as<Block>(); block && llvm::is_contained(block->allocations, buffer)) {
      Block copy = *block;
      std::erase(copy.allocations, buffer);
      return copy;
    }
    const auto* allocation = inner.as<Allocate>();
    if (!allocation || !llvm::is_contained(allocation->buffers, buffer)) return inner;
    Allocate copy = *allocation;
    std::erase(copy.buffers, buffer);
    return copy.buffers.empty() ? copy.body : Stmt(copy);
  });
}

Stmt inferRegionsAround(const Stmt& stmt, const Buffer& buffer) {
  return rewrite(stmt, mayMention(buffer), [&](const Stmt& inner) -> Stmt {
    const auto* block = inner.as<Block>();
    if (!block || (!findRegion(block->reads, buffer) && !findRegion(block->writes, buffer))) return inner;
    return withInferredRegions(*block);
  });
}

Accesses accessesWithin(const Function& function, const Stmt& stmt, const Buffer& buffer) {
  return collectAccesses(Function{.params = function.params, .body = stmt}, std::vector{buffer});
}

Stmt sweep(const Region& region, bool isWrite, Span span) {
  std::vector<For> loops;
  std::vector<Expr> indices;
  for (const Range& range : region.ranges) {
    loops.push_back(loopOver(Var("element", range.extent.type()), range.extent, {}).to<For>());
    indices.push_back(range.min + loops.back().var);
  }
  const Buffer& buffer = region.buffer;
  if (isWrite) return wrapInLoops(loops, Store{buffer, indices, call(Op::Undef, buffer->type, {}), {}, span});
  // A region that is read may stick out of the buffer, as a halo does at the edges.
  return wrapInLoops(
      loops, guardedBy(insideBuffer(buffer, indices), Evaluate{load(buffer, indices, {}, span), span}));
}

Accesses onlyWrites(Accesses accesses) {
  std::erase_if(accesses, [](const Access& access) { return !access.isWrite; });
  return accesses;
}

Accesses onlyReads(Accesses accesses) {
  std::erase_if(accesses, [](const Access& access) { return access.isWrite; });
  return accesses;
}

std::vector<Var> variablesDeclaredBy(const Stmt& stmt) {
  if (const auto* loop = stmt.as<For>()) return {loop->var};
  if (const auto* let = stmt.as<Let>()) return {let->var};
  std::vector<Var> vars;
  if (const auto* block = stmt.as<Block>()) {
    for (const BlockIter& iter : block->iters) vars.push_back(iter.var);
  }
  return vars;
}

Expr insideBuffer(const Buffer& buffer, const std::vector<Expr>& indices) {
  std::vector<Expr> conditions;
  for (auto [size, index] : llvm::zip_equal(buffer->shape, indices)) {
    conditions.push_back(contains(rangeOf(size), index));
  }
  return allOf(conditions);
}

Domain elementsOf(const std::vector<Expr>& shape, std::string_view prefix) {
  Domain elements;
  for (const Expr& size : shape) {
    elements.push_back({Var(fmt::format("{}{}", prefix, elements.size()), size.type()), rangeOf(size)});
  }
  return elements;
}

std::vector<Expr> indicesOf(const Domain& domain) {
  std::vector<Var> vars = variablesOf(domain);
  return {vars.begin(), vars.end()};
}

VarMap<Expr> valuesAt(const Domain& elements, const std::vector<Expr>& indices) {
  VarMap<Expr> values;
  for (auto [element, index] : llvm::zip_equal(elements, indices)) values[element.var] = index;
  return values;
}

}  // namespace tirc
