#include "tirc/compiler/tune/fingerprint.h"

#include <fmt/format.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/SHA256.h>

#include "tirc/ir/traverse.h"

namespace tirc {
namespace {

/// Writes the tree out with each variable and buffer numbered in order of first appearance.
class Outline {
 public:
  explicit Outline(const Function& function) {
    for (const Param& param : function.params) {
      if (param.buffer) {
        add(param.buffer);
      } else {
        add(param.var);
      }
    }
    add(function.body);
  }

  const std::string& text() const { return text_; }

 private:
  template <class... Words>
  void write(const Words&... words) {
    ((text_ += fmt::format("{} ", words)), ...);
  }

  void add(const Buffer& buffer) {
    const auto [entry, isNew] = buffers_.try_emplace(buffer, buffers_.size());
    write("buffer", entry->second);
    if (!isNew) return;
    write(buffer->type.name(), buffer->scope, buffer->shape.size(), buffer->strides.size());
    for (const Expr& extent : buffer->shape) add(extent);
    for (const Expr& stride : buffer->strides) add(stride);
    for (const int separator : buffer->axisSeparators) write(separator);
    add(buffer->elemOffset);
  }

  void add(const Expr& expr) {
    if (!expr) return write("none");
    write(expr.type().name(), expr.operands().size());
    switch (expr.kind()) {
      case ExprKind::IntImm: write(*expr.constant()); break;
      case ExprKind::FloatImm: write(expr.as<FloatImm>()->value); break;
      case ExprKind::StringImm: write("string", expr.as<StringImm>()->value); break;
      case ExprKind::Var:
        write("var", variables_.try_emplace(Var::from(expr), variables_.size()).first->second);
        break;
      case ExprKind::Load: add(expr.as<Load>()->buffer); break;
      case ExprKind::BufferData: add(expr.as<BufferData>()->buffer); break;
      case ExprKind::Call: write(opInfo(expr.op()).name); break;
    }
    for (const Expr& operand : expr.operands()) add(operand);
  }

  void add(const Block& block) {
    write(block.name, block.reads.size(), block.writes.size(), static_cast<bool>(block.init));
    for (const BlockIter& iter : block.iters) {
      write(static_cast<int>(iter.kind));
      add(iter.var);
    }
    for (const Buffer& buffer : block.allocations) add(buffer);
    for (const Region& region : block.reads) add(region.buffer);
    for (const Region& region : block.writes) add(region.buffer);
    for (const MatchBuffer& match : block.matches) add(match.view);
  }

  void add(const Stmt& stmt) {
    write("(", static_cast<int>(stmt.kind()));
    if (const auto* block = stmt.as<Block>()) add(*block);
    if (const auto* loop = stmt.as<For>()) add(loop->var);
    if (const auto* let = stmt.as<Let>()) add(let->var);
    if (const auto* store = stmt.as<Store>()) add(store->buffer);
    forEachOwnExpr(stmt, [&](const Expr& expr) { add(expr); });
    forEachChild(stmt, [&](const Stmt& child) { add(child); });
    write(")");
  }

  std::string text_;
  VarMap<size_t> variables_;
  BufferMap<size_t> buffers_;
};

}  // namespace

std::string fingerprint(const Function& function) {
  constexpr size_t kDigits = 32;
  const auto digest = llvm::SHA256::hash(llvm::arrayRefFromStringRef(Outline(function).text()));
  return llvm::toHex(digest, /*LowerCase=*/true).substr(0, kDigits);
}

}  // namespace tirc
