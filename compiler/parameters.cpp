#include "tirc/compiler/parameters.h"

#include <fmt/format.h>
#include <llvm/ADT/StringRef.h>

#include <set>

#include "tirc/ir/traverse.h"

namespace tirc {
namespace {

/// Positions of parameters.
using Origins = std::set<size_t>;

/// Follows the parameters' integer values through variables and scratch buffers, in program order.
class UseFinder {
 public:
  explicit UseFinder(const Function& function) : function_(function), uses_(function.params.size()) {
    for (size_t i = 0; i < function.params.size(); ++i) {
      const Buffer& buffer = function.params[i].buffer;
      if (buffer && buffer->type.isInteger()) held_[buffer] = {i};
    }
  }

  std::vector<ParameterUse> find() && {
    walk(function_.body, [&](const Stmt& stmt) { visit(stmt); });
    return std::move(uses_);
  }

 private:
  Buffer ownerOf(const Buffer& buffer) const {
    const auto found = owners_.find(buffer);
    return found == owners_.end() ? buffer : found->second;
  }

  void mark(const Buffer& buffer, bool ParameterUse::* flag) {
    if (const std::optional<size_t> index = parameterIndex(function_, ownerOf(buffer)))
      uses_[*index].*flag = true;
  }

  void visitIndices(const Buffer& buffer, const std::vector<Expr>& indices) {
    for (size_t axis = 0; axis < indices.size(); ++axis) {
      for (const size_t origin : visit(indices[axis])) uses_[origin].indexes.push_back(buffer->shape[axis]);
    }
  }

  Origins visit(const Expr& expr) {
    if (!expr) return {};
    if (expr.kind() == ExprKind::Var) return bound_[Var::from(expr)];
    if (const auto* load = expr.as<Load>()) {
      mark(load->buffer, &ParameterUse::isRead);
      visitIndices(load->buffer, load->indices());
      visit(load->mask());
      return held_[ownerOf(load->buffer)];
    }
    if (expr.op() == Op::Assume) {
      walk(expr, [&](const Expr& inner) {
        if (const auto* load = inner.as<Load>()) mark(load->buffer, &ParameterUse::isAssumed);
      });
      return {};
    }
    if (const auto* pointer = expr.as<BufferData>()) mark(pointer->buffer, &ParameterUse::isWritten);
    if (expr.op() == Op::AddressOf && expr[0].as<Load>() != nullptr)
      mark(expr[0].as<Load>()->buffer, &ParameterUse::isWritten);
    if (expr.op() == Op::Let) {
      bound_[Var::from(expr[0])] = visit(expr[1]);
      return visit(expr[2]);
    }
    Origins origins;
    for (const Expr& operand : expr.operands()) origins.merge(visit(operand));
    return origins;
  }

  void visit(const Stmt& stmt) {
    if (const auto* store = stmt.as<Store>()) {
      mark(store->buffer, &ParameterUse::isWritten);
      visitIndices(store->buffer, store->indices);
      visit(store->mask);
      Origins origins = visit(store->value);
      held_[ownerOf(store->buffer)].merge(origins);
    } else if (const auto* block = stmt.as<Block>()) {
      visit(block->predicate);
      for (const BlockIter& iter : block->iters) bound_[iter.var] = visit(iter.binding);
      for (const MatchBuffer& match : block->matches) {
        owners_[match.view] = ownerOf(match.source.buffer);
        std::vector<Expr> starts;
        for (const Range& range : match.source.ranges) starts.push_back(range.min);
        visitIndices(match.source.buffer, starts);
      }
    } else if (const auto* loop = stmt.as<For>()) {
      Origins origins = visit(loop->min);
      origins.merge(visit(loop->extent));
      bound_[loop->var] = std::move(origins);
    } else if (const auto* let = stmt.as<Let>()) {
      bound_[let->var] = visit(let->value);
    } else if (const auto* declaration = stmt.as<DeclBuffer>()) {
      owners_[declaration->view] = ownerOf(declaration->source);
    } else if (stmt.as<Attr>() == nullptr) {
      forEachOwnExpr(stmt, [&](const Expr& expr) { visit(expr); });
    }
  }

  const Function& function_;
  std::vector<ParameterUse> uses_;
  BufferMap<Buffer> owners_;
  BufferMap<Origins> held_;
  VarMap<Origins> bound_;
};

}  // namespace

size_t findParameter(const Function& function, std::string_view nameOrPosition) {
  std::vector<std::string> names;
  for (const Param& param : function.params) {
    if (param.name() == nameOrPosition) return names.size();
    names.push_back(param.name());
  }
  for (size_t i = 0; i < function.params.size(); ++i) {
    if (function.params[i].var.name() == nameOrPosition) return i;
  }
  size_t position = 0;
  if (!llvm::StringRef(nameOrPosition).getAsInteger(10, position) && position < names.size()) return position;
  throw error("unknown-parameter", "`{}` has no parameter `{}`", function.name, nameOrPosition)
      .note(fmt::format("its parameters, from position 0, are: {}", fmt::join(names, ", ")))
      .help(suggestName(nameOrPosition, names));
}

std::vector<ParameterUse> parameterUses(const Function& function) { return UseFinder(function).find(); }

}  // namespace tirc
