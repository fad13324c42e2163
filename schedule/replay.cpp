#include "tirc/schedule/replay.h"

#include "llvm/ADT/StringRef.h"
#include "tirc/schedule/arguments.h"
#include "tirc/schedule/trace/history.h"
#include "tirc/schedule/trace/progress.h"
#include "tirc/schedule/trace/writer.h"

namespace tirc {
namespace {

/// A script can start with a bracket too, but then a name follows it.
bool isJson(const SourceFile& file) {
  llvm::StringRef text = file.text;
  text.consume_front("\xEF\xBB\xBF");
  text = text.ltrim();
  return file.path.ends_with(".json") ||
         (text.consume_front("[") && text.ltrim().find_first_of("[0123456789") == 0);
}

}  // namespace

std::vector<Output> Progress::run(std::unique_ptr<Step> step, bool isSaved) {
  if (isSaved && step->info().kind == "PadEinsum") {
    std::vector<Field> fields = step->fields();
    upgradePadding(*findField<std::vector<int64_t>>(fields), schedule.get(*findField<BlockRef>(fields)));
  }
  const PrimitiveInfo* primitive = &step->info();
  std::vector<Output> outputs = schedule.runStep(std::move(step));
  ++steps_;
  if (options.afterStep) {
    // The trace may hold a step of the schedule's own making after this one.
    auto recorded = schedule.trace().rbegin();
    while (&(*recorded)->step->info() != primitive) ++recorded;
    options.afterStep(steps_, instructionToPython(**recorded, {options.dialect}));
  }
  return outputs;
}

void blameStep(Error& refusal, Location step, std::string label) {
  std::vector<Label>& labels = refusal.diagnostic().labels;
  labels.insert(labels.begin(), {std::move(step), std::move(label)});
}

void applySchedule(Schedule& schedule, const Source& source, const ReplayOptions& options) {
  Progress progress(schedule, options);
  if (isJson(*source)) {
    applyJson(progress, source);
  } else {
    applyScript(progress, source);
  }
}

}  // namespace tirc
