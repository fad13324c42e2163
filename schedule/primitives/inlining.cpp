#include "tirc/schedule/primitives/inlining.h"

#include <llvm/ADT/STLExtras.h>

#include "tirc/ir/build.h"
#include "tirc/ir/text/printer.h"

namespace tirc {
namespace {

/// Inlining a value that is used twice doubles it, so a short chain of blocks could exhaust memory.
constexpr uint64_t kMaxInlinedNodes = 100'000;

}  // namespace

void requireNoInit(const Edit& edit, const Stmt& stmt, std::string_view help) {
  const Block& block = stmt.to<Block>();
  if (!block.init) return;
  throw error("inline-reduction", "block `{}` is a reduction, so no one expression gives its result",
              block.name)
      .at(edit.locate(stmt))
      .help(std::string(help));
}

void requirePure(const Edit& edit, const Stmt& block) {
  walkExprs(block, [&](const Expr& node) {
    if (!hasEffects(node.op()) || node.op() == Op::Unknown) return;
    throw error("inline-effects", "block `{}` makes a call that may have side effects",
                block.to<Block>().name)
        .at(edit.locate(block))
        .help("write `T.call_pure_extern` for a function that only computes a value");
  });
}

Error notOneStore(const Edit& edit, const Stmt& block, const Stmt& obstacle) {
  return error("inline-body", "the body of block `{}` is not a single store", block.to<Block>().name)
      .at(edit.locate(obstacle))
      .help("put each store in a block of its own, with its loops outside the block");
}

Assignment assignmentOf(const Edit& edit, const Stmt& stmt) {
  requirePure(edit, stmt);
  const Block& block = stmt.to<Block>();
  Stmt body = block.body;
  Expr condition;
  while (!body.as<Store>()) {
    if (const auto* let = body.as<Let>()) {
      if (let->value.get()->size > kMaxInlinedNodes) {
        throw error("too-large", "without its bindings, block `{}` would have more than {} parts", block.name,
                    kMaxInlinedNodes)
            .at(edit.locate(stmt));
      }
      body = substitute(let->body, {{let->var, let->value}});
    } else if (const auto* branch = body.as<If>(); branch && !branch->otherwise && !condition) {
      condition = branch->condition;
      body = Stmt(branch->then);
    } else {
      throw notOneStore(edit, stmt, body);
    }
  }
  return {body.to<Store>(), condition};
}

VarMap<Expr> recoverIterators(const Edit& edit, const Path& path, const Assignment& assignment,
                              const std::vector<Expr>& indices, const Domain& elements, const Stmt& user) {
  const Block& block = path.back().to<Block>();
  VarMap<Expr> values;
  VarMap<Expr> atIndices;
  for (auto [index, element] : llvm::zip_equal(indices, elements)) {
    if (index.kind() == ExprKind::Var) values.emplace(Var::from(index), element.var);
    atIndices[element.var] = index;
  }
  std::erase_if(values, [&](const auto& entry) {
    return !llvm::is_contained(variablesDeclaredBy(path.back()), entry.first);
  });
  auto isMissing = [&](const BlockIter& iter) { return !values.contains(iter.var) && uses(user, iter.var); };
  if (llvm::none_of(block.iters, isMissing)) return values;

  // The declared domains only guide the guess, and the loops' own bounds stand in where they mislead.
  Facts running =
      factsBeneath(factsAt(edit.function, path), path.back(), block.body).assuming(assignment.condition);
  Mapping mapping{.results = indices};
  for (const BlockIter& iter : block.iters) mapping.domain.push_back({iter.var, iter.domain});
  for (int attempt = 0; attempt < 2; ++attempt) {
    Preimage guess = preimage(within(Facts(edit.function), elements), mapping, indicesOf(elements));
    for (auto [iter, value] : llvm::zip_equal(block.iters, guess.point)) {
      if (isMissing(iter) && running.provesEqual(substitute(value, atIndices), iter.var))
        values[iter.var] = value;
    }
    if (llvm::none_of(block.iters, isMissing)) return values;
    for (VarRange& axis : mapping.domain) {
      Interval bounds = running.bounds(axis.var);
      DType type = axis.var.type();
      if (bounds.isBounded() && bounds.within({0, Interval::of(type).high - 1})) {
        axis.range = {intImm(bounds.low, type), intImm(bounds.high - bounds.low + 1, type)};
      }
    }
  }
  Injectivity injectivity = isInjective(Facts(edit.function), mapping);
  Error refusal =
      error("index-not-invertible", "iterator `{}` of block `{}` cannot be recovered from the index [{}]",
            llvm::find_if(block.iters, isMissing)->var.name(), block.name, toText(indices))
          .at(edit.function.locate(assignment.store.span));
  if (injectivity.answer.refuted()) refusal.diagnostic().notes.push_back(injectivity.collision);
  throw std::move(refusal).help("the index must split, fuse, permute or offset the iterators");
}

void requireMovable(const Edit& edit, const Path& path, size_t first, const Stmt& code,
                    Callback<bool(size_t)> isVisible) {
  auto check = [&](size_t position, const std::string& name) {
    if (position < first || isVisible(position)) return;
    throw error("inline-local-name", "block `{}` uses `{}`, which does not exist where the block would move",
                path.back().to<Block>().name, name)
        .at(edit.locate(path[position]), "declared here")
        .help("reach loop variables through the block's iterators, and buffers without views");
  };
  for (size_t position = first; position < path.size(); ++position) {
    for (const Var& var : variablesDeclaredBy(path[position])) {
      if (uses(code, var)) check(position, var.name());
    }
  }
  BufferUses buffers = bufferUses(code);
  for (const Buffer& buffer : llvm::concat<const Buffer>(buffers.reads, buffers.writes, buffers.aliased)) {
    Declaration declaration = declarationOf(path, buffer);
    if (declaration.kind != Declaration::Kind::Parameter) check(declaration.position, buffer->name);
  }
}

Stmt replaceLoads(const Stmt& stmt, const Buffer& buffer, Callback<Expr(const std::vector<Expr>&)> valueAt) {
  uint64_t inlinedNodes = 0;
  auto replace = [&](const Expr& node) {
    const auto* read = node.as<Load>();
    if (!read || read->buffer != buffer) return node;
    Expr value = valueAt(read->indices());
    inlinedNodes += value.get()->size;
    if (inlinedNodes > kMaxInlinedNodes) {
      throw error("too-large", "inlining `{}` would copy expressions of more than {} parts", buffer->name,
                  kMaxInlinedNodes)
          .help("leave this block as it is, or use `compute_at`");
    }
    bool declares = anyNode(value, [](const Expr& inner) { return inner.op() == Op::Let; });
    return declares ? cloneFresh(Evaluate{value}).to<Evaluate>().value : value;
  };
  return rewrite(stmt, mayMention(buffer), [&](const Stmt& inner) {
    return mapOwnExprs(inner, [&](const Expr& expr) { return rewrite(expr, replace); });
  });
}

std::optional<size_t> depthOfFilling(const Function& function, const Access& write, const Access& read,
                                     size_t outermost) {
  for (size_t depth = sharedDepth(write, read) + 1; depth-- > outermost;) {
    if (!findUncoveredRead(function, read, {write}, depth)) return depth;
  }
  return std::nullopt;
}

std::optional<Conflict> findAccessBetween(const Function& function, const Access& early, const Access& late,
                                          const Accesses& others, size_t depth) {
  for (const Access& other : others) {
    if (other.buffer != early.buffer || (!other.isWrite && !early.isWrite) ||
        sharedDepth(other, early) < depth)
      continue;
    if (!findEarlierOverlap(function, early, other, depth)) continue;
    if (auto conflict = findEarlierOverlap(function, other, late, depth)) return conflict;
  }
  return std::nullopt;
}

void removeWithBuffer(Edit& edit, const BlockRef& block, const Buffer& buffer) {
  edit.remove(edit.pathTo(block));
  edit.function.body = inferRegionsAround(withoutAllocation(edit.function.body, buffer), buffer);
}

Access requireOneWrite(const Function& function, const Accesses& accesses) {
  Accesses writes = onlyWrites(accesses);
  if (writes.size() == 1) return writes.front();
  throw error("multiple-producers", "`{}` is written in {} places, so no one expression gives its elements",
              writes.front().buffer->name, writes.size())
      .at(function.locate(writes[0].span), "here")
      .at(function.locate(writes[1].span), "and here");
}

}  // namespace tirc
