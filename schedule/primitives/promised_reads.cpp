#include "tirc/schedule/primitives/promised_reads.h"

#include <llvm/ADT/STLExtras.h>

#include <map>

#include "tirc/schedule/primitives/buffer_rewrite.h"

namespace tirc {
namespace {

constexpr std::string_view kPromiseKey = "explicit_read_region";

bool isUnanalysable(const Expr& index) {
  return readsMemory(index) || anyNode(index, [](const Expr& node) { return node.type().isFloat(); });
}

Stmt bodyAsPromised(const Block& block) {
  const AttrValue* listed = block.annotations.find(kPromiseKey);
  const auto* positions = listed ? listed->as<std::vector<AttrValue>>() : nullptr;
  if (!positions) return block.body;
  Stmt body = block.body;
  for (const AttrValue& entry : *positions) {
    int64_t position = entry.integer().value_or(-1);
    if (position < 0 || position >= std::ssize(block.reads)) continue;
    const Region& region = block.reads[position];
    Stmt rest = rewriteExprs(body, [&](const Expr& node) {
      const auto* read = node.as<Load>();
      bool isPromised =
          read && read->buffer == region.buffer && llvm::any_of(node.operands(), isUnanalysable);
      if (!isPromised) return node;
      // The indices stay, since they may read other buffers.
      return unknownCall("promised", node.type(), node.operands());
    });
    if (!rest.same(body)) body = sequence({sweep(region, false, block.span), rest});
  }
  return body;
}

Stmt withBody(Block block, Stmt body) {
  block.body = std::move(body);
  return block;
}

}  // namespace

void trustingPromisedReads(Edit& edit, const BlockRef& moved, Callback<void()> step) {
  std::map<NodeId, Stmt> bodies;
  auto mayPromise = [key = Filter(kPromiseKey)](const Stmt& stmt) {
    return stmt.summary().names.mayHold(key);
  };
  edit.function.body = rewrite(edit.function.body, mayPromise, [&](const Stmt& stmt) {
    const auto* block = stmt.as<Block>();
    if (!block || block->id == moved.id) return stmt;
    Stmt body = bodyAsPromised(*block);
    if (body.same(block->body) || !childBlocks(stmt).empty()) return stmt;
    bodies[block->id] = block->body;
    return withBody(*block, body);
  });
  step();
  if (bodies.empty()) return;
  edit.function.body = rewrite(edit.function.body, mayPromise, [&](const Stmt& stmt) {
    return bodies.contains(stmt.id()) ? withBody(stmt.to<Block>(), bodies.at(stmt.id())) : stmt;
  });
}

}  // namespace tirc
