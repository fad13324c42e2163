#include "tirc/compiler/lower/accesses.h"

#include <llvm/ADT/STLExtras.h>

#include "tirc/compiler/lower/loops.h"
#include "tirc/ir/build.h"

namespace tirc::lower {
namespace {

void addOverrunBuffers(const Facts& facts, const Stmt& stmt, BufferSet& buffers) {
  forEachOwnAccess(stmt, [&](const Element& element, bool /*isWrite*/) {
    if (element.indices.size() < 2 || !element.indices.back().type().isVector()) return;
    if (facts.bounds(element.indices.back() - element.buffer->shape.back()).high >= 0) {
      buffers.insert(element.buffer);
    }
  });
  forEachChild(facts, stmt,
               [&](const Facts& inner, const Stmt& child) { addOverrunBuffers(inner, child, buffers); });
}

}  // namespace

void forEachOwnAccess(const Stmt& stmt, AccessVisitor visit) {
  forEachOwnExpr(stmt, [&](const Expr& expr) {
    walk(expr, [&](const Expr& node) {
      if (const auto* read = node.as<Load>()) visit({read->buffer, read->indices()}, false);
    });
  });
  if (const auto* store = stmt.as<Store>()) visit({store->buffer, store->indices}, true);
}

void forEachAccess(const Stmt& stmt, AccessVisitor visit) {
  walk(stmt, [&](const Stmt& inner) { forEachOwnAccess(inner, visit); });
}

Stmt redirectOwnAccesses(const Stmt& stmt, AccessRewriter redirect) {
  Stmt result = mapOwnExprs(stmt, [&](const Expr& expr) {
    return rewrite(expr, [&](const Expr& node) {
      const auto* read = node.as<Load>();
      Element target = read ? redirect({read->buffer, read->indices()}) : Element();
      return target.buffer ? load(target.buffer, std::move(target.indices), read->mask(), read->span) : node;
    });
  });
  const auto* store = result.as<Store>();
  Element target = store ? redirect({store->buffer, store->indices}) : Element();
  if (!target.buffer) return result;
  return Store{target.buffer, std::move(target.indices), store->value, store->mask, store->span};
}

Stmt redirectAccesses(const Stmt& stmt, AccessRewriter redirect) {
  return rewrite(stmt, [&](const Stmt& inner) { return redirectOwnAccesses(inner, redirect); });
}

bool dependsOn(const std::vector<Expr>& indices, const Var& var) {
  return llvm::any_of(indices, [&](const Expr& index) { return uses(index, var); });
}

bool allocates(const Stmt& stmt, const Buffer& buffer) {
  return anyStmt(stmt, [&](const Stmt& inner) {
    return inner.as<Allocate>() && llvm::is_contained(inner.to<Allocate>().buffers, buffer);
  });
}

bool reads(const Expr& expr, const Buffer& buffer) {
  return anyNode(expr,
                 [&](const Expr& node) { return node.as<Load>() && node.as<Load>()->buffer == buffer; });
}

bool touches(const Stmt& stmt, const Buffer& buffer) {
  if (!stmt.mayMention(buffer)) return false;
  bool found = stmt.as<Store>() && stmt.to<Store>().buffer == buffer;
  forEachOwnExpr(stmt, [&](const Expr& expr) { found = found || reads(expr, buffer); });
  forEachChild(stmt, [&](const Stmt& child) { found = found || touches(child, buffer); });
  return found;
}

std::vector<Buffer> writtenBuffers(const Stmt& stmt) {
  std::vector<Buffer> buffers;
  BufferSet seen;
  walk(stmt, [&](const Stmt& inner) {
    const auto* store = inner.as<Store>();
    if (store && seen.insert(store->buffer).second) buffers.push_back(store->buffer);
  });
  return buffers;
}

BufferSet aliasedBuffers(const Function& function) {
  BufferSet buffers;
  bool hasVectorIndex = false;

  std::vector<DeclBuffer> outermost;
  Stmt body = function.body;
  for (; body.as<DeclBuffer>() || body.as<Allocate>();
       forEachChild(Stmt(body), [&](const Stmt& child) { body = child; })) {
    if (body.as<DeclBuffer>()) outermost.push_back(body.to<DeclBuffer>());
  }
  walk(body, [&](const Stmt& stmt) {
    if (const auto* alias = stmt.as<DeclBuffer>()) buffers.insert({alias->view, alias->source});
  });
  walkExprs(function.body, [&](const Expr& node) {
    if (const auto* data = node.as<BufferData>()) buffers.insert(data->buffer);
    if (node.op() == Op::AddressOf) buffers.insert(node[0].as<Load>()->buffer);
    hasVectorIndex = hasVectorIndex || node.op() == Op::Ramp;
  });
  // A view of a parameter at the top of the function, such as flattening makes, may be its only name.
  BufferSet accessed;
  if (!outermost.empty())
    forEachAccess(body, [&](const Element& element, bool /*isWrite*/) { accessed.insert(element.buffer); });
  for (const DeclBuffer& alias : outermost) {
    auto shares = [&](const DeclBuffer& other) {
      return other.source == alias.source || other.source == alias.view;
    };
    if (!parameterIndex(function, alias.source) || accessed.contains(alias.source) ||
        buffers.contains(alias.source) || llvm::count_if(outermost, shares) > 1) {
      buffers.insert({alias.view, alias.source});
    }
  }
  if (hasVectorIndex) addOverrunBuffers(Facts(function), function.body, buffers);
  return buffers;
}

std::vector<Expr> stridesOf(const Buffer& buffer, DType type) {
  std::vector<Expr> strides(buffer.rank());
  Expr dense = intImm(1, type);
  for (size_t axis = buffer.rank(); axis-- > 0;) {
    strides[axis] = buffer->strides.empty() ? dense : cast(type, buffer->strides[axis]);
    dense = dense * cast(type, buffer->shape[axis]);
  }
  return strides;
}

Expr flatIndex(const Element& element, DType type) {
  std::vector<Expr> strides = stridesOf(element.buffer, type);
  Expr flat = element.buffer->elemOffset ? cast(type, element.buffer->elemOffset) : intImm(0, type);
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    const Expr& index = element.indices[axis];
    int lanes = index.type().lanes;
    if (index.op() == Op::Ramp) {
      return ramp(flat + cast(type, index[0]) * strides[axis], cast(type, index[1]) * strides[axis], lanes);
    }
    flat = flat + cast(type.withLanes(lanes), index) * strides[axis];
  }
  return flat;
}

}  // namespace tirc::lower
