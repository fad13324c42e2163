#include "tirc/schedule/loop_legality.h"

#include <algorithm>

#include "tirc/ir/analysis/dependence.h"

namespace tirc {
namespace {

void collectConcurrentLoops(const Stmt& stmt, Path& path, std::vector<Path>& found) {
  path.push_back(stmt);
  const auto* loop = stmt.as<For>();
  if (loop && (loop->loopKind == LoopKind::Parallel || loop->loopKind == LoopKind::Vectorized)) {
    found.push_back(path);
  }
  forEachChild(stmt, [&](const Stmt& child) { collectConcurrentLoops(child, path, found); });
  path.pop_back();
}

/// The paths to the parallel and vectorized loops.
std::vector<Path> concurrentLoops(const Function& function) {
  Path path;
  std::vector<Path> found;
  collectConcurrentLoops(function.body, path, found);
  return found;
}

/// The buffers that more statements use after a step than before. A loop that had one to itself may have lost
/// it.
std::vector<Buffer> newlyShared(const Function& before, const Function& after) {
  BufferMap<int> gained;
  std::vector<Buffer> buffers;
  for (const Function* function : {&before, &after}) {
    walk(function->body, [&](const Stmt& stmt) {
      if (!stmt.as<Store>() && !stmt.as<Let>() && !stmt.as<Evaluate>()) return;
      BufferUses used = bufferUses(stmt);
      used.reads.insert(used.reads.end(), used.writes.begin(), used.writes.end());
      for (const Buffer& buffer : used.reads) {
        gained[buffer] += function == &after ? 1 : -1;
        if (function == &after && gained[buffer] == 1) buffers.push_back(buffer);
      }
    });
  }
  return buffers;
}

}  // namespace

void requireLoopKindsKept(const Function& before, const Edit& edit, std::string_view method) {
  const Function& after = edit.function;
  if (edit.keepsLoopKindsLegal || before.body.same(after.body)) return;
  std::vector<Path> loops = concurrentLoops(after);
  const Path& within = edit.reorderedWithin;
  std::erase_if(loops, [&](const Path& path) {
    return path.size() < within.size() && within[path.size() - 1].id() == path.back().id();
  });
  if (loops.empty()) return;
  std::unordered_map<NodeId, Path> earlier;
  for (Path& path : concurrentLoops(before)) {
    NodeId id = path.back().id();
    earlier[id] = std::move(path);
  }
  std::vector<Buffer> shared = newlyShared(before, after);
  auto writesShared = [&](const Stmt& loop) {
    std::vector<Buffer> written = shared.empty() ? shared : bufferUses(loop).writes;
    return std::find_first_of(written.begin(), written.end(), shared.begin(), shared.end()) != written.end();
  };
  for (const Path& path : loops) {
    auto old = earlier.find(path.back().id());
    if (old != earlier.end() && old->second.back().same(path.back()) && !writesShared(path.back())) continue;
    std::optional<Conflict> conflict = findKindViolation(after, path);
    if (!conflict || (old != earlier.end() && findKindViolation(before, old->second))) continue;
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

}  // namespace tirc
