#include "tirc/schedule/edit.h"

#include "tirc/schedule/primitives/sampling.h"

namespace tirc {

Path livePath(const Function& function, const BlockOrLoop& target) {
  NodeId id = std::visit([](const auto& handle) { return handle.id; }, target);
  bool isLoop = std::holds_alternative<LoopRef>(target);
  if (id == kStayInPlace || id == kInlineInstead) {
    throw error("bad-argument", "this compute location is not a loop, so only compute_at takes it");
  }
  Path path = findPath(function.body, id);
  if (!path.empty() && isLoop == (path.back().kind() == StmtKind::For)) return path;
  std::string_view what = isLoop ? "loop" : "block";
  throw error("dead-handle", "this {} is no longer in the program", what)
      .help(fmt::format(
          "an earlier step replaced or removed it; use what that step returned, or look the {} up again",
          what));
}

Path Edit::pathTo(const LoopRef& loop) const { return livePath(function, loop); }

Path Edit::pathTo(const BlockRef& block) const { return livePath(function, block); }

Path Edit::pathTo(const BlockOrLoop& target) const { return livePath(function, target); }

void Edit::replace(const Path& path, Stmt replacement) {
  function.body = replaceAt(path, std::move(replacement));
}

void Edit::remove(const Path& path) {
  Path emptied = path;
  while (emptied.size() > 1) {
    const Stmt& parent = emptied[emptied.size() - 2];
    const If* branch = parent.as<If>();
    if (!parent.as<For>() && (!branch || branch->otherwise)) break;
    emptied.pop_back();
  }
  replace(emptied, noOp());
}

std::optional<size_t> scopeIndex(const Path& path) {
  for (size_t index = path.size() - 1; index-- > 0;) {
    if (path[index].as<Block>()) return index;
  }
  return std::nullopt;
}

Path scopeOf(const Path& path) {
  std::optional<size_t> index = scopeIndex(path);
  if (!index) throw error("root-block", "this step does not apply to the root block");
  return {path.begin(), path.begin() + *index + 1};
}

std::vector<Stmt> loopsAbove(const Path& path) {
  std::vector<Stmt> loops;
  for (size_t index = scopeIndex(path).value_or(0); index + 1 < path.size(); ++index) {
    if (path[index].as<For>()) loops.push_back(path[index]);
  }
  return loops;
}

std::vector<Stmt> childBlocks(const Stmt& stmt) {
  return childBlocks(stmt, [](const Stmt&) { return true; });
}

std::vector<Stmt> childBlocks(const Stmt& stmt, StmtTest enters) {
  std::vector<Stmt> blocks;
  auto search = [&](const auto& self, const Stmt& parent) -> void {
    forEachChild(parent, [&](const Stmt& child) {
      if (!enters(child)) return;
      if (child.as<Block>()) return blocks.push_back(child);
      self(self, child);
    });
  };
  search(search, stmt);
  return blocks;
}

}  // namespace tirc
