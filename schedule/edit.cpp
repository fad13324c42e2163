#include "tirc/schedule/edit.h"

namespace tirc {
namespace {

Path livePath(const Function& function, NodeId id, std::string_view what) {
  Path path = findPath(function.body, id);
  if (path.empty()) {
    throw error("dead-handle", "this {} is no longer in the program", what)
        .help(fmt::format("an earlier step replaced or removed it; use what that step returned, or look the {} "
                          "up again",
                          what));
  }
  return path;
}

}  // namespace

Path Edit::pathTo(const LoopRef& loop) const { return livePath(function, loop.id, "loop"); }

Path Edit::pathTo(const BlockRef& block) const { return livePath(function, block.id, "block"); }

Path Edit::pathTo(const BlockOrLoop& target) const {
  return std::visit([&](const auto& handle) { return pathTo(handle); }, target);
}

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
  std::vector<Stmt> blocks;
  forEachChild(stmt, [&](const Stmt& child) {
    if (child.as<Block>()) {
      blocks.push_back(child);
      return;
    }
    for (Stmt& block : childBlocks(child)) blocks.push_back(std::move(block));
  });
  return blocks;
}

}  // namespace tirc
