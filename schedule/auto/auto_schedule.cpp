#include "tirc/schedule/auto/auto_schedule.h"

#include <algorithm>

#include "tirc/schedule/auto/group.h"
#include "tirc/schedule/primitives/fuse.h"
#include "tirc/schedule/primitives/loop_kind.h"

namespace tirc {

using namespace autos;

namespace {

/// Statements run beneath `stmt`, with a guess for each extent that is not constant.
double workIn(const Stmt& stmt) {
  constexpr int64_t kGuessedExtent = 32;
  double work = stmt.as<Store>() ? 1 : 0;
  forEachChild(stmt, [&](const Stmt& child) { work += workIn(child); });
  const auto* loop = stmt.as<For>();
  return loop ? work * static_cast<double>(loop->extent.constant().value_or(kGuessedExtent)) : work;
}

/// A nest that is no stage, or whose plan was refused, still gets threads on its outermost long loop.
void shareOut(Planner& planner, const Stmt& nest) {
  if (planner.machine.threads == 1) return;
  for (Stmt stmt = nest; stmt.as<For>() && workIn(stmt) >= kThreadCycles; stmt = stmt.to<For>().body) {
    if (stmt.to<For>().extent.is(1)) continue;
    if (!planner.attempt([&] { planner.schedule.run(Parallel{LoopRef{stmt.id()}}); })) continue;
    return planner.explain(fmt::format("loop `{}` runs on all threads, and is otherwise left as it is",
                                       stmt.to<For>().var.name()));
  }
}

}  // namespace

std::vector<Decision> autoSchedule(Schedule& schedule, const Machine& machine, const AutoOptions& options) {
  Planner planner{schedule, machine, options};
  inlineStages(planner);
  splitLongReductions(planner);
  chooseRegisterTiles(planner);

  std::vector<Nest> nests = summarize(schedule.function());
  std::vector<bool> taken(nests.size(), false);
  auto emit = [&](const Group& group) {
    if (!planner.attempt([&] { emitGroup(planner, nests, group); })) return false;
    for (const Group::Member& member : group.members) taken[member.nest] = true;
    planner.explain(describe(nests, group));
    return true;
  };
  for (size_t last = nests.size(); last-- > 0;) {
    if (taken[last]) continue;
    if (nests[last].stage) {
      Group group = planGroup(planner, nests, last, taken);
      if (emit(group)) continue;
      if (group.members.size() > 1 && emit(planGroup(planner, nests, last, std::vector(nests.size(), true))))
        continue;
    }
    shareOut(planner, nests[last].stmt);
  }
  return planner.decisions;
}

}  // namespace tirc
