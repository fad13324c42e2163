#include "tirc/schedule/step_checks.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>
#include <span>

#include "tirc/ir/analysis/dependence.h"

namespace tirc {
namespace {

/// The statements of a function's top level.
std::span<const Stmt> topLevel(const Stmt& root) {
  const auto* block = root.as<Block>();
  const Stmt& body = block && !block->init ? block->body : root;
  return body.as<Seq>() ? std::span(body.to<Seq>().stmts) : std::span(&body, 1);
}

/// What a step has replaced at the top level, and with what.
struct Change {
  std::span<const Stmt> before;
  std::span<const Stmt> after;
};

Change changeBetween(const Function& before, const Function& after) {
  auto isSame = [](const Stmt& a, const Stmt& b) { return a.same(b); };
  std::span<const Stmt> old = topLevel(before.body);
  std::span<const Stmt> now = topLevel(after.body);
  auto [oldFirst, first] = std::mismatch(old.begin(), old.end(), now.begin(), now.end(), isSame);
  auto [oldLast, last] = std::mismatch(old.rbegin(), std::reverse_iterator(oldFirst), now.rbegin(),
                                       std::reverse_iterator(first), isSame);
  return {{oldFirst, oldLast.base()}, {first, last.base()}};
}

/// The buffers that more statements use after a step than before. A loop that had one to itself may have lost
/// it.
std::vector<Buffer> newlyShared(const Change& change) {
  BufferMap<int> gained;
  std::vector<Buffer> buffers;
  for (auto [stmts, weight] : {std::pair(change.before, -1), std::pair(change.after, 1)}) {
    auto count = [&](const Stmt& stmt) {
      if (!stmt.as<Store>() && !stmt.as<Let>() && !stmt.as<Evaluate>()) return;
      BufferUses used = bufferUses(stmt);
      for (const Buffer& buffer : llvm::concat<Buffer>(used.reads, used.writes)) {
        gained[buffer] += weight;
        if (gained[buffer] == 1) buffers.push_back(buffer);
      }
    };
    for (const Stmt& stmt : stmts) walk(stmt, count);
  }
  return buffers;
}

/// The parallel and vectorized loops that a step has changed, or that write a newly shared buffer.
std::vector<NodeId> affectedLoops(const Function& before, const Function& after, const Change& change) {
  const std::vector<Buffer> shared = newlyShared(change);
  auto isAffected = [&](const Stmt& loop) {
    Path old = findPath(before.body, loop.id());
    return old.empty() || !old.back().same(loop) ||
           (mayMentionAny(loop, shared) && llvm::any_of(bufferUses(loop).writes, [&](const Buffer& written) {
              return llvm::is_contained(shared, written);
            }));
  };
  std::vector<NodeId> loops;
  for (const Stmt& top : topLevel(after.body)) {
    bool isChanged = &top >= change.after.data() && &top < change.after.data() + change.after.size();
    if (!isChanged && !mayMentionAny(top, shared)) continue;
    walk(
        top, [](const Stmt& stmt) { return stmt.summary().hasConcurrentLoop; },
        [&](const Stmt& stmt) {
          if (stmt.as<For>() && stmt.to<For>().isConcurrent() && isAffected(stmt)) loops.push_back(stmt.id());
        });
  }
  return loops;
}

void requireLoopKindsKept(const Function& before, const Edit& edit, const Change& change,
                          std::string_view method) {
  const Function& after = edit.function;
  if (edit.keepsLoopKindsLegal || !after.body.summary().hasConcurrentLoop) return;
  const Path& within = edit.reorderedWithin;
  for (NodeId id : affectedLoops(before, after, change)) {
    Path path = findPath(after.body, id);
    if (path.size() < within.size() && within[path.size() - 1].id() == id) continue;
    std::optional<Conflict> conflict = findKindViolation(after, path);
    if (!conflict) continue;
    if (Path old = findPath(before.body, id); !old.empty() && findKindViolation(before, old)) continue;
    const For& loop = path.back().to<For>();
    std::string_view kind = loop.loopKind == LoopKind::Parallel ? "parallel" : "vectorized";
    throw conflict->explain(
        error("breaks-loop-kind", "after this {}, the iterations of the {} loop `{}` {} depend on each other",
              method, kind, loop.var.name(), conflict->certain ? "would" : "might")
            .help(fmt::format("apply {} while `{}` is still serial, and then see which loop can be {}",
                              method, loop.var.name(), kind)),
        after);
  }
}

/// The levels of statements, and those of the tallest expression.
struct Depth {
  int statements = 0;
  int expressions = 0;
};

Depth depthOf(std::span<const Stmt> stmts) {
  Depth deepest;
  auto measure = [&](const auto& self, const Stmt& stmt, int level) -> void {
    deepest.statements = std::max(deepest.statements, level);
    forEachOwnExpr(stmt, [&](const Expr& expr) {
      deepest.expressions = std::max<int>(deepest.expressions, expr.get()->height);
    });
    forEachChild(stmt, [&](const Stmt& child) { self(self, child, level + 1); });
  };
  for (const Stmt& stmt : stmts) measure(measure, stmt, 1);
  return deepest;
}

/// Everything that walks the program recurses, and the printed text must be readable again.
void requireShallow(const Change& change) {
  constexpr Depth kLimit{400, 900};
  const Depth now = depthOf(change.after);
  if (now.statements > kLimit.statements && now.statements > depthOf(change.before).statements)
    throw error("too-large", "this step would nest more than {} statements", kLimit.statements);
  if (now.expressions > kLimit.expressions && now.expressions > depthOf(change.before).expressions)
    throw error("too-large", "this step would nest an expression more than {} levels deep",
                kLimit.expressions);
}

}  // namespace

void checkStep(const Function& before, const Edit& edit, std::string_view method) {
  if (before.body.same(edit.function.body)) return;
  const Change change = changeBetween(before, edit.function);
  requireShallow(change);
  requireLoopKindsKept(before, edit, change, method);
}

}  // namespace tirc
