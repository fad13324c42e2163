// inlineStages, declared in planner.h.

#include <llvm/ADT/STLExtras.h>

#include "tirc/schedule/auto/planner.h"
#include "tirc/schedule/primitives/inline.h"

namespace tirc::autos {
namespace {

/// A body beyond this many instructions gains nothing from growing, and compiles more slowly.
constexpr double kMostOperations = 160;
/// A value that is used twice is computed once but written twice, so a chain of them doubles at each step.
constexpr double kMostNodes = 1500;

/// Whether the padding's conditions stay the same across a vector of the consumer's, so that loops can be cut
/// at them.
bool padsOnlyOuterAxes(const Stage& padding) {
  std::optional<size_t> axis = padding.outputAxis();
  return axis && !padding.axes[*axis].isInValues;
}

/// Whether the consumer reads only neighbouring rows, which it computes together.
bool sharesRows(const Stage& producer, const Stage& consumer) {
  std::optional<size_t> rows = consumer.stencilAxis();
  return rows && !producer.hasConditions && llvm::all_of(consumer.inputs, [&](const Operand& input) {
           auto isAlongRows = [&](const Dimension& dimension) {
             return dimension.spread == 0 || (dimension.terms.size() == 1 && dimension.terms[0].axis == rows);
           };
           return input.buffer != producer.output().buffer ||
                  (input.accesses > 1 && llvm::all_of(input.dimensions, isAlongRows) &&
                   producer.operations * input.accesses <= kMostOperations / 4);
         });
}

std::optional<std::string> reasonToInline(const Stage& producer, const std::vector<const Stage*>& consumers,
                                          const Machine& machine) {
  const Operand& result = producer.output();
  double reads = 0;
  bool feedsReduction = false;
  bool isTurned = false;
  for (const Stage* consumer : consumers) {
    if (consumer->operations + producer.operations > kMostOperations ||
        consumer->nodes + producer.nodes > kMostNodes)
      return std::nullopt;
    feedsReduction = feedsReduction || consumer->isReduction();
    for (const Operand& input : consumer->inputs) {
      if (input.buffer != result.buffer) continue;
      reads += pointsIn(consumer->wholeBox()) * input.accesses;
    }
  }
  for (const Operand& input : producer.inputs) {
    std::optional<size_t> axis = producer.outputAxis();
    isTurned = isTurned || (axis && !input.motions[*axis].isRegular);
  }
  double reuse = reads / pointsIn(producer.wholeBox());
  if (producer.hasConditions && feedsReduction) {
    constexpr double kSmallWindow = 9;
    constexpr double kStridedWindow = 4;
    // Conditions that cut vectors cost masks, and more versions of the code.
    double mostReuse = padsOnlyOuterAxes(producer) ? kSmallWindow
                       : machine.hasCheapMasks     ? kStridedWindow
                                                   : 0;
    if (reuse > mostReuse || producer.operations > 0) return std::nullopt;
    return "a padded copy would cost as much as the window itself";
  }
  if (reuse <= 1) return "each of its values is used once";
  if (producer.operations == 0 && !producer.hasConditions && !isTurned) return "it only moves values";
  if (consumers.size() == 1 && sharesRows(producer, *consumers[0]))
    return "neighbouring rows of its reader share its values in registers";
  if (machine.loadPorts == 1 && !producer.hasConditions && !isTurned && !feedsReduction &&
      result.elementBytes() > producer.narrowestBytes && producer.operations * reuse <= kMostOperations / 4) {
    return "with one load port, computing it again from narrower values is cheaper than loading it";
  }
  if (producer.inputs.empty() && producer.operations <= 2) return "it is cheaper to compute than to load";
  return std::nullopt;
}

}  // namespace

void inlineStages(Planner& planner) {
  std::vector<Nest> nests = summarize(planner.schedule.function());
  for (size_t index = 0; index < nests.size(); ++index) {
    const std::optional<Stage>& producer = nests[index].stage;
    if (!producer || producer->isReduction() || producer->outputs.size() != 1) continue;
    const Buffer& result = producer->output().buffer;
    std::vector<size_t> readers;
    std::vector<const Stage*> consumers;
    for (size_t later = index + 1; later < nests.size(); ++later) {
      if (!llvm::is_contained(nests[later].reads, result)) continue;
      readers.push_back(later);
      if (nests[later].stage) consumers.push_back(&*nests[later].stage);
    }
    if (!planner.isScratch(result) || consumers.empty() || consumers.size() != readers.size()) continue;
    std::optional<std::string> reason = reasonToInline(*producer, consumers, planner.machine);
    if (!reason || !planner.attempt([&] { planner.schedule.run(ComputeInline{BlockRef(producer->block)}); }))
      continue;
    planner.explain(fmt::format("`{}` is inlined: {}", producer->name, *reason));
    const Function& function = planner.schedule.function();
    for (size_t reader : readers) {
      Path path = findPath(function.body, nests[reader].stmt.id());
      nests[reader] = summarize(function, path.back());
    }
  }
}

}  // namespace tirc::autos
