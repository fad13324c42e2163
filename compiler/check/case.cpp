#include "tirc/compiler/check/case.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/SmallString.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/Path.h>

#include "tirc/compiler/assembly.h"
#include "tirc/compiler/build.h"
#include "tirc/compiler/check/patterns.h"
#include "tirc/compiler/io/diff.h"
#include "tirc/compiler/run/seeded.h"
#include "tirc/compiler/verify.h"

namespace tirc {
namespace {

/// The trace that stands beside a kernel's file under the same name, if one does.
std::string traceBeside(const std::string& path) {
  for (const char* suffix : {".json", ".trace.json", ".py", ".trace.py"}) {
    std::string trace = withoutExtension(path) + suffix;
    if (trace != path && llvm::sys::fs::exists(trace)) return trace;
  }
  return {};
}

ProgramOptions programOptions(const CheckCase& subject) {
  const Directives& directives = subject.directives;
  ProgramOptions options{.defines = directives.defines,
                         .function = directives.function,
                         .target = {subject.target, directives.threads},
                         .constants = directives.constants};
  if (!directives.dialect.empty()) options.dialect = parseDialect(directives.dialect);
  if (directives.schedule == "auto" || directives.schedule == "none") {
    options.chooseSchedule(directives.schedule);
  } else if (!directives.schedule.empty()) {
    llvm::SmallString<128> path(llvm::sys::path::is_absolute(directives.schedule)
                                    ? ""
                                    : llvm::sys::path::parent_path(subject.source->path));
    llvm::sys::path::append(path, directives.schedule);
    options.chooseSchedule(std::string(path));
  } else if (!directives.passes.empty()) {
    options.schedule = ScheduleChoice::None;
  } else {
    const std::string trace = traceBeside(subject.source->path);
    if (!trace.empty() && !parseModule(subject.source, {directives.defines}).hasSchedule())
      options.chooseSchedule(trace);
  }
  return options;
}

void requireSameText(const std::string& before, const std::string& after, std::string_view what) {
  if (before != after)
    internalError(fmt::format("{} gives another program:\n{}", what, unifiedDiff(before, after)));
}

class CaseRunner {
 public:
  CaseRunner(const CheckCase& subject, const CaseOptions& options)
      : subject_(subject), directives_(subject.directives), options_(options) {}

  std::string run() {
    const Program program(subject_.source, programOptions(subject_));
    if (directives_.stopAfter == Stage::Parse) {
      inspect(Listing::Scheduled, [&] { return formatFile(subject_.source, program.options()); });
      return {};
    }
    inspect(Listing::Scheduled, [&] { return program.print(); });
    if (options_.roundTrip) replayTraces(program);
    if (directives_.stopAfter == Stage::Schedule) return {};

    const bool runsPasses = !directives_.passes.empty();
    const std::vector<Function> lowered = runsPasses ? runPasses(program, directives_.passes, &remarks_)
                                                     : lowerProgram(program, {.remarks = &remarks_});
    inspect(Listing::Lowered, [&] { return program.print(lowered); });
    checkLoweringBudgets(lowered);
    if (directives_.stopAfter == Stage::Lower) return {};
    if (runsPasses) {
      for (const auto& [position, function] : llvm::zip_equal(program.chosen(), lowered))
        verifyFunction(program, position, Executable(function, {std::string(kInterpreterTarget)}));
      return {};
    }
    const std::string obstacle =
        directives_.stopAfter == Stage::Run ? program.options().target.resolve().whyNotRunnable() : "";
    const bool runs = directives_.stopAfter == Stage::Run && obstacle.empty();
    checkMachineCode(program, !runs);
    if (!runs) return obstacle.empty() ? "" : "compiled only: " + obstacle;
    for (const size_t position : program.chosen()) {
      verifyFunction(
          program, position,
          Executable(program.scheduled(position), program.options().target, program.constants(position)));
    }
    return caveat_;
  }

 private:
  /// Makes a listing only if something is to be checked in it.
  void inspect(Listing listing, Callback<std::string()> produce) const {
    const auto index = static_cast<size_t>(listing);
    const bool readsBack = options_.roundTrip && listing <= Listing::Lowered;
    if (!directives_.hasPatterns[index] && !directives_.hasGolden[index] && !readsBack) return;
    const std::string text = produce();
    const std::string name = fmt::format("<{}>", kListingNames[index]);
    if (directives_.hasPatterns[index]) matchPatterns(subject_.source, kListingPrefixes[index], text, name);
    if (directives_.hasGolden[index])
      compareGolden(fmt::format("{}.{}.golden", subject_.goldenStem, kListingNames[index]), text);
    if (readsBack) requireSameText(text, formatFile(textSource(name, text), {}), "reading the printed TIR");
  }

  void compareGolden(const std::string& path, const std::string& text) const {
    const bool exists = llvm::sys::fs::exists(path);
    const std::string diff = unifiedDiff(exists ? readSource(path)->text : "", text);
    if (exists && diff.empty()) return;
    if (!options_.update) {
      throw(exists ? error("golden-mismatch", "the result differs from {}", path).note('\n' + diff)
                   : error("golden-mismatch", "{} does not exist", path))
          .help("`tirc check --update` writes it");
    }
    writeFile(path, text);
  }

  void replayTraces(const Program& program) const {
    for (const bool asPython : {false, true}) {
      ProgramOptions options = program.options();
      options.schedule = ScheduleChoice::None;
      options.scripts = {textSource("<trace>", program.printTrace(asPython))};
      requireSameText(program.print(), Program(subject_.source, options).print(),
                      asPython ? "replaying the Python trace" : "replaying the JSON trace");
    }
  }

  void spend(Resource resource, Callback<int64_t(std::vector<Label>&)> count) const {
    for (const Budget& budget : directives_.budgets) {
      if (budget.resource != resource) continue;
      std::vector<Label> causes;
      const int64_t spent = count(causes);
      if (spent <= budget.limit) continue;
      Error failure = error("over-budget", "{} is {}, over the budget of {}",
                            kResourceNames[static_cast<size_t>(resource)], spent, budget.limit)
                          .at(budget.location);
      llvm::append_range(failure.diagnostic().labels, causes);
      throw std::move(failure);
    }
  }

  ArgumentBinder binderFor(const Function& function) const {
    ArgumentBinder binder(function);
    binder.setScalars(directives_.scalars);
    binder.chooseMissingScalars();
    return binder;
  }

  void checkLoweringBudgets(const std::vector<Function>& lowered) const {
    spend(Resource::ScalarisedLoops, [&](std::vector<Label>& causes) {
      for (const LoopRemark& loop : remarks_.loops) {
        if (!loop.reason.empty())
          causes.push_back({{subject_.source, loop.span}, fmt::format("`{}`: {}", loop.loop, loop.reason)});
      }
      return std::ssize(causes);
    });
    spend(Resource::ScratchBytes, [&](std::vector<Label>& causes) {
      const SizeValues sizes = sizeValuesOf(lowered[0], binderFor(lowered[0]).bindBlank());
      int64_t total = 0;
      for (const ScratchRemark& scratch : remarks_.scratch) {
        if (scratch.place == ScratchRemark::Place::Registers) continue;
        const int64_t bytes = evaluateShape({scratch.bytes}, sizes)[0];
        causes.push_back(
            {{subject_.source, scratch.span}, fmt::format("`{}` takes {} bytes", scratch.buffer, bytes)});
        total += bytes;
      }
      return total;
    });
  }

  void checkMachineCode(const Program& program, bool mustCompile) const {
    std::string assembly;
    const auto assemble = [&] {
      return assembly.empty() ? assembly = buildProgram(program, ArtifactKind::Assembly).artifact : assembly;
    };
    inspect(Listing::Llvm, [&] { return buildProgram(program, ArtifactKind::LlvmIr).artifact; });
    inspect(Listing::Asm, assemble);
    spend(Resource::Spills, [&](std::vector<Label>& causes) {
      const std::vector<InnerLoop> loops = innermostLoops(assemble());
      int64_t spills = 0;
      for (const InnerLoop& loop : loops) {
        if (loop.depth < loops[0].depth || loop.spills == 0) continue;
        if (spills == 0) causes.push_back({{}, "in this loop:\n" + loop.text});
        spills += loop.spills;
      }
      return spills;
    });
    if (mustCompile) assemble();
  }

  void verifyFunction(const Program& program, size_t position, const Executable& executable) {
    verify(program.original(position), executable, program.schedule().parameterLayouts(position),
           {.scalars = directives_.scalars});
    caveat_ = fmt::to_string(fmt::join(executable.caveats(), "; "));
    if (executable.kernel() == nullptr) return;
    spend(Resource::Packets, [&](std::vector<Label>& /*causes*/) {
      const Arguments arguments = seededArguments(executable.signature(), binderFor(executable.signature()));
      return executable.kernel()->countPackets(executable.pack(arguments)).value_or(0);
    });
  }

  const CheckCase& subject_;
  const Directives& directives_;
  const CaseOptions& options_;
  Remarks remarks_;
  std::string caveat_;
};

/// What `CHECK-ERROR` sees: the whole diagnostic, less any directives that it quotes.
std::string withoutDirectives(const std::string& rendered) {
  std::string text;
  for (llvm::StringRef rest = rendered; !rest.empty(); rest = rest.split('\n').second)
    text += rest.split('\n').first.split(kErrorPrefix).first.str() + '\n';
  return text;
}

}  // namespace

std::string runCase(const CheckCase& subject, const CaseOptions& options) {
  const Directives& directives = subject.directives;
  if (directives.expectedError.empty() && !directives.hasErrorPatterns)
    return CaseRunner(subject, options).run();
  std::string unchecked;
  try {
    unchecked = CaseRunner(subject, options).run();
  } catch (Error& refusal) {
    Diagnostic& diagnostic = refusal.diagnostic();
    if (!directives.expectedError.empty() && diagnostic.code != directives.expectedError) {
      diagnostic.labels.push_back({directives.expectedErrorAt, "another error was expected"});
      throw;
    }
    if (directives.hasErrorPatterns)
      matchPatterns(subject.source, kErrorPrefix, withoutDirectives(diagnostic.render()), "<diagnostic>");
    return {};
  }
  throw error("not-refused", "the kernel was accepted, but an error was expected{}",
              unchecked.empty() ? "" : " (" + unchecked + ")")
      .at(directives.expectedErrorAt);
}

}  // namespace tirc
