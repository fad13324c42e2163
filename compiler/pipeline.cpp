#include "tirc/compiler/pipeline.h"

#include <algorithm>
#include <numeric>

#include "tirc/compiler/io/files.h"
#include "tirc/compiler/parameters.h"
#include "tirc/compiler/tune/database.h"
#include "tirc/ir/text/printer.h"
#include "tirc/schedule/auto/auto_schedule.h"
#include "tirc/schedule/trace/writer.h"

namespace tirc {
namespace {

Module readModule(const Source& source, const ProgramOptions& options) {
  Module module = parseModule(source, {options.defines});
  module.dialect = options.dialect.value_or(module.dialect);
  return module;
}

size_t positionOf(const Module& module, std::string_view name) {
  return &module.select(name) - module.functions.data();
}

/// Returns whether a record has scheduled the function. What stops one is a note, since `auto` is still
/// right.
bool applyRecord(Schedule& schedule, const TuningRecord* record, const ProgramOptions& options) {
  const auto note = [&](const std::string& why) {
    if (options.replay.print)
      options.replay.print(fmt::format("note: `{}` is not tuned: {}", schedule.function().name, why));
  };
  if (record == nullptr)
    note(options.database + " has no record for this kernel, target, thread count and constants");
  if (record == nullptr || record->choices.empty()) return false;
  try {
    Schedule tuned = schedule;
    record->applyTo(tuned);
    schedule = std::move(tuned);
  } catch (const Error& refusal) {
    note(fmt::format("its record in {} no longer applies: {}", options.database, refusal.what()));
    return false;
  }
  if (options.explain) options.explain(fmt::format("the plan is the tuned one in {}", options.database));
  return true;
}

}  // namespace

bool isScheduled(const Function& function) {
  bool found = function.attrs.integer(kScheduledAttr).value_or(0) != 0;
  walk(function.body, [&](const Stmt& stmt) {
    const auto* loop = stmt.as<For>();
    found |= loop != nullptr && loop->loopKind != LoopKind::Serial;
  });
  return found;
}

/// A trace calls a function that stands alone `main`, as TVM does.
Schedule scheduleOf(const Module& module) {
  if (module.className.empty() && module.functions.size() == 1)
    return Schedule(module.functions.front(), module.intrinsics);
  return Schedule(module.functions, module.intrinsics);
}

std::vector<size_t> constantParameters(const Function& function, const std::vector<std::string>& names) {
  if (names.empty()) return {};
  const std::vector<ParameterUse> uses = parameterUses(function);
  std::vector<size_t> positions;
  for (const std::string& name : names) {
    const size_t position = positions.emplace_back(findParameter(function, name));
    const Param& param = function.params[position];
    if (!param.buffer || uses[position].isWritten) {
      throw error("bad-argument", "`{}` cannot be a constant operand: {}", param.name(),
                  param.buffer ? "the kernel writes it" : "it is not a buffer");
    }
  }
  return positions;
}

void ProgramOptions::chooseSchedule(const std::string& choice) {
  if (choice == "auto" || choice == "none") {
    schedule = choice == "auto" ? ScheduleChoice::Auto : ScheduleChoice::None;
  } else {
    scripts.insert(scripts.begin(), readSource(choice));
  }
}

Program::Program(const Source& source, const ProgramOptions& options)
    : Program(readModule(source, options), options) {}

Program::Program(Module module, const ProgramOptions& options)
    : options_(options), module_(std::move(module)), schedule_(scheduleOf(module_)) {
  const Source& source = module_.syntax.source;
  if (!options.function.empty()) schedule_.workOn(module_.select(options.function).name);
  std::vector<Source> scripts = options.scripts;
  const bool isOpen = options.schedule == ScheduleChoice::Default && scripts.empty();
  if (isOpen && module_.hasSchedule()) {
    scripts.push_back(source);
  } else if (isOpen || options.schedule == ScheduleChoice::Auto) {
    autoScheduleChosen();
  }
  for (const Source& script : scripts) {
    ReplayOptions replay = options.replay;
    if (source && script->text == source->text) replay.defines = module_.defines;
    applySchedule(schedule_, script, replay);
  }
}

void Program::autoScheduleChosen() {
  const std::vector<size_t> functions = chosen();
  const bool hasDatabase = !options_.database.empty();
  const std::vector<TuningRecord> records =
      hasDatabase ? readRecords(options_.database) : std::vector<TuningRecord>{};
  for (const size_t function : functions) {
    if (isScheduled(original(function))) continue;
    if (functions.size() > 1) schedule_.workOn(original(function).name);
    const Target target = options_.target.resolve();
    if (hasDatabase) {
      const TuningKey key = TuningKey::of(original(function), target, constants(function));
      if (applyRecord(schedule_, findRecord(records, key), options_)) continue;
    }
    autoSchedule(schedule_, target.machine, {constants(function), options_.explain});
  }
}

size_t Program::selected() const {
  if (options_.function.empty()) {
    std::vector<size_t> changed = chosen();
    std::erase_if(changed,
                  [&](size_t function) { return scheduled(function).body.same(original(function).body); });
    const bool hasMain = std::any_of(module_.functions.begin(), module_.functions.end(),
                                     [](const Function& function) { return function.name == "main"; });
    // A schedule that works on one function of a module says which is meant.
    if (!hasMain && changed.size() == 1 && (module_.hasSchedule() || !options_.scripts.empty()))
      return changed[0];
  }
  return positionOf(module_, options_.function);
}

std::vector<size_t> Program::chosen() const {
  if (!options_.function.empty()) return {positionOf(module_, options_.function)};
  std::vector<size_t> all(module_.functions.size());
  std::iota(all.begin(), all.end(), 0);
  return all;
}

std::vector<size_t> Program::constants(size_t function) const {
  if (options_.constants.empty() || function != selected()) return {};
  return constantParameters(original(function), options_.constants);
}

std::string Program::print() const { return print(schedule_.functions()); }

std::string Program::print(std::vector<Function> functions) const {
  for (const size_t position : chosen()) {
    for (Function& function : functions) {
      if (function.name == original(position).name) function.attrs.set(std::string(kScheduledAttr), {true});
    }
  }
  return printModule(
      {.functions = std::move(functions), .dialect = module_.dialect, .className = module_.className});
}

std::string Program::printTrace(bool asPython, bool forTvm) const {
  const TraceStyle style{module_.dialect, forTvm};
  return asPython ? traceToPython(schedule_.trace(), style) : traceToJson(schedule_.trace(), style);
}

void Program::forEachStep(const StepObserver& observe) const {
  Schedule replayed = scheduleOf(module_);
  if (!options_.function.empty()) replayed.workOn(options_.function);
  std::string before = print(replayed.functions());
  const auto afterStep = [&](size_t number, const std::string& step) {
    std::string after = print(replayed.functions());
    observe(number, step, before, after);
    before = std::move(after);
  };
  applySchedule(replayed, textSource("<trace>", printTrace(false)),
                {.afterStep = afterStep, .dialect = module_.dialect});
}

std::string formatFile(const Source& source, const ProgramOptions& options, const std::string& destination) {
  Module module = readModule(source, options);
  bool losesText = module.losesTextInPrinting;
  if (!options.function.empty()) {
    losesText |= module.functions.size() > 1;
    module.functions = {Function(module.select(options.function))};
  }
  if (losesText && isSameFile(source->path, destination)) {
    throw error("would-lose-text", "formatting {} in place would drop its comments or other code",
                source->path)
        .help("write the result to another file");
  }
  return printModule(module);
}

}  // namespace tirc
