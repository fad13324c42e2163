// splitLongReductions, declared in planner.h.

#include <llvm/ADT/STLExtras.h>

#include "tirc/schedule/auto/planner.h"
#include "tirc/schedule/primitives/rfactor.h"
#include "tirc/schedule/primitives/split.h"

namespace tirc::autos {
namespace {

/// How many partial results each result needs to keep the threads and the lanes busy.
int64_t partsFor(const Stage& stage, const Machine& machine) {
  Box whole = stage.wholeBox();
  double results = stage.output().elementsOver(whole);
  bool isLarge = pointsIn(whole) * static_cast<double>(stage.widestBytes) / kNearBandwidth >= kThreadCycles;
  int64_t threads = isLarge ? machine.threads : 1;
  // Terms that must stay in order can be spread over lanes only in runs.
  int64_t lanes = 2 * machine.vectorBytes / stage.widestBytes;
  if (stage.isOrdered && 4 * results <= static_cast<double>(lanes)) return lanes * threads;
  // Threads can share out the results if each gets whole cache lines of the input.
  constexpr double kRunOfLines = 128;
  std::optional<size_t> across = stage.outputAxis();
  bool sharesLines =
      across && llvm::any_of(stage.inputs, [&](const Operand& input) {
        return input.motions[*across].isContiguous() && input.elementsOver(whole) == pointsIn(whole);
      });
  if (sharesLines) results /= std::min(static_cast<double>(whole[*across]), kRunOfLines);
  return results < static_cast<double>(threads) ? threads : 1;
}

}  // namespace

void splitLongReductions(Planner& planner) {
  constexpr int64_t kShortestRun = 32;
  for (const Nest& nest : summarize(planner.schedule.function())) {
    if (!nest.stage || !nest.stage->isReduction()) continue;
    const Stage& stage = *nest.stage;
    int64_t parts = partsFor(stage, planner.machine);
    auto axis = llvm::find_if(stage.axes, [&](const Axis& any) {
      return any.isReduction && any.extent >= parts * (stage.isOrdered ? kShortestRun : 1);
    });
    if (parts == 1 || axis == stage.axes.end()) continue;
    bool isSplit = planner.attempt([&] {
      Schedule& schedule = planner.schedule;
      schedule.run(RFactor{schedule.run(Split{.loop = {axis->loop}, .factors = {parts, kInferred}})[0], 0});
    });
    if (isSplit) {
      planner.explain(fmt::format("`{}` has too few results to share out, so its terms are taken in {} parts",
                                  stage.name, parts));
    }
  }
}

}  // namespace tirc::autos
