#include "checks.h"

#include "tirc/compiler/io/files.h"
#include "tirc/compiler/lower/lower.h"
#include "tirc/ir/equality.h"
#include "tirc/ir/text/printer.h"
#include "tirc/ir/verifier.h"
#include "tirc/schedule/auto/auto_schedule.h"
#include "tirc/schedule/trace/writer.h"

namespace tirc::property {
namespace {

const TargetChoice kInterpreter{std::string(kInterpreterTarget)};

/// Turns whatever `action` throws into a Failure.
template <class Action>
auto during(std::string_view stage, Action action) {
  try {
    return action();
  } catch (const Error& refusal) {
    throw Failure{fmt::format("{}: {}", stage, refusal.diagnostic().code), refusal.diagnostic().render()};
  } catch (const std::exception& bug) {
    throw Failure{fmt::format("{}: {}", stage, bug.what()), ""};
  }
}

void requireSame(std::string_view stage, const Function& expected, Callback<Function()> make) {
  std::string difference = firstDifference(expected, during(stage, make));
  if (!difference.empty()) throw Failure{fmt::format("{}: a different program", stage), difference};
}

std::optional<Failure> failureOf(const Case& subject, const TargetChoice& target) {
  try {
    Trial trial(subject, target);
    for (const std::string& step : subject.steps) trial.apply(step);
    trial.finish();
    return std::nullopt;
  } catch (const Failure& failure) {
    return failure;
  }
}

}  // namespace

std::string Case::text() const {
  std::string header = fmt::format("# Property test, seed {}.\n", seed);
  if (kernel.find("n = T.int") != std::string::npos) header += fmt::format("# ARG: n={}\n", size);
  if (steps.empty()) return header + "# SCHEDULE: none\n" + kernel;
  if (steps.front() == kAutoStep) return header + "# SCHEDULE: auto\n" + kernel;
  std::string script;
  for (const std::string& step : steps) script += "    " + step + "\n";
  return fmt::format("{}{}\n\ndef schedule(sch):\n{}", header, kernel, script);
}

Trial::Trial(const Case& subject, TargetChoice target)
    : target_(std::move(target)),
      options_{.seed = subject.seed},
      original_(during("parse", [&] { return parseFunction(subject.kernel); })),
      schedule_(original_) {
  if (!symbolicSizes(original_).empty()) options_.scalars = {{"n", std::to_string(subject.size)}};
}

void Trial::requireSameValues(std::string_view stage, const Function& candidate,
                              const TargetChoice& target) const {
  during(stage, [&] {
    verifyWellFormed(candidate);
    verify(original_, Executable(candidate, target), schedule_.parameterLayouts(), options_);
  });
}

bool Trial::apply(const std::string& step) {
  Schedule next = schedule_;
  bool isAccepted = during("step", [&] {
    if (step == kAutoStep) {
      autoSchedule(next, target_.resolve().machine);
      return true;
    }
    try {
      applySchedule(next, textSource("<step>", step));
      return true;
    } catch (const Error&) {
      return false;
    }
  });
  if (!isAccepted) return false;
  bool isChanged = !next.function().body.same(function().body);
  schedule_ = std::move(next);
  if (isChanged) requireSameValues("scheduled", function(), kInterpreter);
  return true;
}

void Trial::finish() const {
  // Each seed takes the spellings of another release.
  Dialect dialect{static_cast<int>(19 + options_.seed % 9)};
  requireSame("text", function(), [&] { return parseFunction(printFunction(function(), dialect)); });
  for (auto* write : {traceToJson, traceToPython}) {
    requireSame(write == traceToJson ? "JSON trace" : "Python trace", function(), [&] {
      Schedule replayed(original_);
      applySchedule(replayed, textSource("<step>", write(schedule_.trace(), {dialect})));
      return replayed.function();
    });
  }
  // Lowering leaves undefined padding unwritten, and a copy of that is harmless, but the interpreter objects.
  bool hasUndefined = false;
  walkExprs(function().body,
            [&](const Expr& node) { hasUndefined = hasUndefined || node.op() == Op::Undef; });
  if (hasUndefined)
    return requireSameValues("compiled", function(), target_.interprets() ? TargetChoice{} : target_);
  auto checkLowered = [&] {
    requireSameValues(
        "lowered", during("lowering", [&] { return lowerFunction(function(), target_.resolve().machine); }),
        kInterpreter);
  };
  if (target_.interprets()) return checkLowered();
  try {
    requireSameValues("compiled", function(), target_);
  } catch (const Failure&) {
    checkLowered();
    throw;
  }
}

void minimise(Case& subject, Failure& failure, const TargetChoice& target) {
  for (size_t index = subject.steps.size(); index-- > 0;) {
    Case shorter = subject;
    shorter.steps.erase(shorter.steps.begin() + index);
    std::optional<Failure> again = failureOf(shorter, target);
    if (!again || again->kind != failure.kind) continue;
    subject = std::move(shorter);
    failure = std::move(*again);
  }
}

}  // namespace tirc::property
