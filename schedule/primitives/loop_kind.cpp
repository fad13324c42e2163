#include "tirc/schedule/primitives/loop_kind.h"

#include <algorithm>

#include "tirc/ir/analysis/dependence.h"
#include "tirc/schedule/edit.h"

namespace tirc {
namespace {

/// Returns the path to the changed loop.
Path setKind(Edit& edit, const LoopRef& handle, LoopKind kind, const std::string& thread = {}) {
  Path path = edit.pathTo(handle);
  For loop = path.back().to<For>();
  loop.loopKind = kind;
  loop.thread = thread;
  edit.replace(path, std::move(loop));
  edit.keepsLoopKindsLegal = true;
  return edit.pathTo(handle);
}

std::string whyDependent(const Path& path, const Conflict& conflict) {
  return fmt::format("iterations of `{}` {} through `{}`", path.back().to<For>().var.name(),
                     conflict.certain ? "depend on each other" : "may depend on each other",
                     conflict.buffer->name);
}

Error refuse(const Edit& edit, const Conflict& conflict, Error refusal) {
  return conflict.explain(
      std::move(refusal).help(
          conflict.isReduction
              ? "rfactor gives each iteration a partial result of its own"
              : "choose a loop whose iterations touch different elements, or leave this one serial"),
      edit.function);
}

}  // namespace

void Parallel::apply(Edit& edit) const {
  Path path = setKind(edit, loop, LoopKind::Parallel);
  if (auto conflict = findKindViolation(edit.function, path)) {
    throw refuse(
        edit, *conflict,
        error("parallel-race", "the loop cannot run in parallel: {}", whyDependent(path, *conflict)));
  }
}

void Vectorize::apply(Edit& edit) const {
  Path path = setKind(edit, loop, LoopKind::Vectorized);
  if (auto conflict = findKindViolation(edit.function, path)) {
    throw refuse(
        edit, *conflict,
        error("vector-dependence", "the loop cannot be vectorized: {}", whyDependent(path, *conflict)));
  }
}

void Unroll::apply(Edit& edit) const { setKind(edit, loop, LoopKind::Unrolled); }

void Bind::apply(Edit& edit) const {
  std::vector<std::string> axes = {"vthread", "cthread"};
  for (std::string_view group : {"blockIdx", "threadIdx", "vthread", "clusterCtaIdx"}) {
    for (char axis : {'x', 'y', 'z'}) axes.push_back(fmt::format("{}.{}", group, axis));
  }
  if (std::ranges::count(axes, threadAxis) == 0) {
    throw error("bad-argument", "`{}` is not a thread axis, such as blockIdx.x, threadIdx.y or vthread.z",
                threadAxis)
        .help(suggestName(threadAxis, axes));
  }
  // The threads of one GPU block can reduce together, as the lanes of a vector can.
  Path path =
      setKind(edit, loop, threadAxis.starts_with("threadIdx") ? LoopKind::Vectorized : LoopKind::Parallel);
  if (auto conflict = findKindViolation(edit.function, path)) {
    throw refuse(edit, *conflict,
                 error("parallel-race", "the loop cannot be bound to {}: {}", threadAxis,
                       whyDependent(path, *conflict)));
  }
  setKind(edit, loop, LoopKind::ThreadBinding, threadAxis);
}

}  // namespace tirc
