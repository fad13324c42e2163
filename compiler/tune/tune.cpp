#include "tirc/compiler/tune/tune.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringRef.h>
#include <llvm/Support/Path.h>
#include <unistd.h>

#include <csignal>

#include "tirc/compiler/tune/trial.h"
#include "tirc/schedule/trace/writer.h"

namespace tirc {
namespace {

/// Where code and memory happen to lie moves a timing by about this much.
constexpr double kLeastGain = 0.98;
constexpr size_t kFinalists = 3;
constexpr double kHopeless = 1.2;
/// The shares of the budget for which one candidate, one finalist and the winner are timed, and their limits.
struct Slice {
  double share;
  double least;
  double most;

  double of(double budget) const { return std::clamp(share * budget, least, most); }
};
constexpr Slice kScreening{0.005, 0.02, 0.3};
constexpr Slice kPlayOff{0.03, 0.05, 1};
constexpr Slice kConfirming{0.06, 0.1, 2};
constexpr double kVerifyingSeconds = 0.2;
constexpr std::string_view kBusy = "other programs kept the processors too busy";

std::atomic<bool> isInterrupted = false;

/// Sizes decide what is fast, so none is guessed. Other scalars may be.
Scalars completeScalars(const Function& function, Scalars scalars) {
  ArgumentBinder binder(function);
  binder.setScalars(scalars);
  for (auto& chosen : binder.chooseMissingScalars()) {
    const bool isParameter = llvm::any_of(function.params, [&](const Param& param) {
      return !param.buffer && param.name() == chosen.first && !param.var.type().isInteger();
    });
    if (!isParameter) {
      throw error("missing-argument", "tuning needs a typical value of `{}`", chosen.first)
          .help(fmt::format("pass `--arg {0}=VALUE`, or in Python `args={{\"{0}\": VALUE}}`", chosen.first));
    }
    scalars.push_back(std::move(chosen));
  }
  return scalars;
}

Plans plansFor(const Program& program, const TuneOptions& options) {
  if (options.plans) return options.plans;
  return [machine = program.options().target.resolve().machine,
          constants = program.constants(program.selected())](Schedule& schedule,
                                                             const std::vector<size_t>& choices) {
    return autoSchedule(schedule, machine, {.constants = constants, .choices = choices});
  };
}

enum class Verdict : uint8_t { Faster, Rejected, Unknown };

class Tuner {
 public:
  Tuner(const Program& program, const TuneOptions& options)
      : options_(options),
        function_(program.original(program.selected())),
        isEmulated_(program.options().target.resolve().isEmulated()),
        record_{.key = tuningKey(program),
                .name = function_.name == "main" && function_.source
                            ? llvm::sys::path::stem(function_.source->path).str()
                            : function_.name,
                .cpu = isEmulated_ ? "" : cpuModel(),
                .arguments = completeScalars(function_, options.scalars)},
        search_(Schedule(function_), plansFor(program, options), options.share),
        trials_(function_, search_.untuned().schedule, program.options().target,
                program.constants(program.selected()), record_.arguments, options.timeLimit),
        trialSeconds_(watch_.seconds()) {}

  TuningRecord run() && {
    report(fmt::format("the untuned plan is measured; decisions to vary: {}",
                       search_.untuned().decisions.size()));
    Candidate* earlier = adoptEarlier();
    if (earlier != nullptr) screen({earlier});
    while (!isStopped() && watch_.seconds() + trialSeconds_ + finalSeconds() < options_.seconds) {
      const std::vector<Candidate*> batch = nextBatch();
      if (batch.empty()) break;
      screen(batch);
    }
    const Candidate* winner = &search_.untuned();
    record_.cost = record_.untunedCost = calm_.leastUntunedCost().value_or(trials_.untunedCost());
    if (!postponed_.empty())
      report(fmt::format("candidates left untimed because {}: {}", kBusy, postponed_.size()));
    for (const Candidate* finalist : playOff(earlier)) {
      const Verdict verdict = confirm(*finalist);
      // A run that could tell nothing must not supersede one that did.
      if (verdict == Verdict::Unknown && earlier != nullptr)
        return *findRecord(options_.earlier, record_.key);
      if (verdict != Verdict::Faster) continue;
      winner = finalist;
      break;
    }
    record_.choices = winner->choices;
    record_.changes = winner->changes();
    record_.trace = winner->trace;
    return std::move(record_);
  }

 private:
  bool isStopped() const { return options_.interrupt != nullptr && *options_.interrupt; }
  double leastGain() const { return isEmulated_ ? 1 : kLeastGain; }

  void report(std::string event) const {
    if (options_.progress)
      options_.progress({watch_.seconds(), record_.candidates, 1 / bestRatio_, std::move(event)});
  }

  /// The time to keep for the play-off and the confirmation.
  double finalSeconds() {
    const auto finalists =
        static_cast<double>(std::clamp<size_t>(search_.leaders(leastGain()).size(), 1, kFinalists));
    const double playOff = isEmulated_ ? 0 : finalists * (trialSeconds_ + kPlayOff.of(options_.seconds));
    return playOff + trialSeconds_ + kConfirming.of(options_.seconds) + kVerifyingSeconds;
  }

  Candidate* adoptEarlier() {
    const TuningRecord* record = findRecord(options_.earlier, record_.key);
    if (record == nullptr || record->choices.empty()) return nullptr;
    Schedule schedule(function_);
    try {
      record->applyTo(schedule);
    } catch (const Error& refusal) {
      report(fmt::format("the database's plan is dropped: {}", refusal.what()));
      return nullptr;
    }
    return schedule.parameterLayouts().empty() ? search_.adopt(schedule, record->choices) : nullptr;
  }

  /// The run, or a repeat of it, in which the machine was calm; a failure if there was none.
  Outcome settle(Outcome outcome, const Candidate& candidate, const TrialRules& rules, int repeats) {
    while (outcome.failure.empty() && !calm_.holdsIn(outcome)) {
      if (repeats-- == 0 || (isStopped() && rules.interrupt != nullptr))
        return {.failure = std::string(kBusy)};
      outcome = trials_.run(std::array{&candidate.schedule}, rules).front();
    }
    return outcome;
  }

  Outcome measureOne(const Candidate& candidate, const TrialRules& rules, int repeats = 1) {
    return settle(trials_.run(std::array{&candidate.schedule}, rules).front(), candidate, rules, repeats);
  }

  /// A candidate that met a busy machine has its turn again once a run has been calm, or nothing else is
  /// left.
  std::vector<Candidate*> nextBatch() {
    std::vector<Candidate*> batch;
    while (batch.size() < trials_.width() && (postponed_.empty() || !wasCalm_)) {
      Candidate* candidate = search_.next();
      if (candidate == nullptr) break;
      batch.push_back(candidate);
    }
    if (!batch.empty() || postponed_.empty()) return batch;
    batch = {postponed_.front()};
    postponed_.pop_front();
    return batch;
  }

  void screen(const std::vector<Candidate*>& batch) {
    std::vector<const Schedule*> schedules;
    for (const Candidate* candidate : batch) schedules.push_back(&candidate->schedule);
    const Stopwatch watch;
    const TrialRules rules{kScreening.of(options_.seconds), 3, bestRatio_ * kHopeless, /*verifies=*/false,
                           options_.interrupt};
    std::vector<Outcome> outcomes = trials_.run(schedules, rules);
    if (isStopped()) return;
    trialSeconds_ = (trialSeconds_ + watch.seconds()) / 2;
    for (const auto& [candidate, outcome] : llvm::zip_equal(batch, outcomes)) {
      outcome = settle(outcome, *candidate, rules, 0);
      // A false leader would draw the search after it, so a candidate must lead twice.
      if (!isEmulated_ && outcome.failure.empty() && outcome.ratio() < bestRatio_ * leastGain()) {
        const Outcome again = measureOne(*candidate, rules);
        if (!isStopped() && (!again.failure.empty() || again.ratio() > outcome.ratio())) outcome = again;
      }
      wasCalm_ = outcome.failure != kBusy;
      if (!wasCalm_) {
        postponed_.push_back(candidate);
        report("");
        continue;
      }
      const int number = ++record_.candidates;
      if (!outcome.failure.empty()) {
        report(fmt::format("candidate {} is dropped: {}", number, outcome.failure));
        continue;
      }
      search_.record(*candidate, outcome.ratio());
      const bool leads = outcome.ratio() < bestRatio_ * leastGain();
      bestRatio_ = std::min(bestRatio_, outcome.ratio());
      report(leads ? fmt::format("candidate {} leads, at {:.2f}x the untuned speed", number, 1 / bestRatio_)
                   : "");
    }
  }

  /// The best of many short timings is partly luck, so the leaders are timed again, for longer.
  std::vector<Candidate*> playOff(Candidate* earlier) {
    std::vector<Candidate*> finalists = search_.leaders(leastGain());
    finalists.resize(std::min(finalists.size(), kFinalists));
    if (earlier != nullptr && !llvm::is_contained(finalists, earlier)) finalists.push_back(earlier);
    for (Candidate* finalist : finalists) {
      if (isEmulated_ || isStopped() || finalists.size() == 1) break;
      const Outcome outcome = measureOne(
          *finalist, {kPlayOff.of(options_.seconds), 5, kHopeless, /*verifies=*/false, options_.interrupt});
      if (!isStopped()) finalist->ratio = outcome.failure.empty() ? outcome.ratio() : 1;
      report("");
    }
    // The database's plan may not have been measured yet, and is not to be lost for that.
    const auto ratioOf = [&](const Candidate* finalist) { return finalist->ratio.value_or(0); };
    llvm::erase_if(finalists, [&](const Candidate* finalist) {
      return finalist != earlier && ratioOf(finalist) >= leastGain();
    });
    std::ranges::stable_sort(finalists, {}, ratioOf);
    // Each further try would give luck another chance.
    if (finalists.size() > 1)
      finalists = {finalists.front(), finalists.front() == earlier ? nullptr : earlier};
    std::erase(finalists, nullptr);
    return finalists;
  }

  Verdict confirm(const Candidate& finalist) {
    const double seconds = kConfirming.of(isStopped() ? 0 : options_.seconds);
    const Outcome outcome = measureOne(finalist, {seconds, 9, kHopeless, /*verifies=*/true}, 3);
    if (!outcome.failure.empty()) {
      report(fmt::format("the leader is dropped: {}", outcome.failure));
      return outcome.failure == kBusy ? Verdict::Unknown : Verdict::Rejected;
    }
    const bool holds = outcome.isClearlyAhead && outcome.ratio() < leastGain();
    record_.untunedCost = outcome.untunedCost;
    record_.cost = holds ? outcome.cost : outcome.untunedCost;
    if (!holds) report("the leader is not clearly ahead in a longer run");
    return holds ? Verdict::Faster : Verdict::Rejected;
  }

  Stopwatch watch_;
  const TuneOptions& options_;
  const Function& function_;
  bool isEmulated_;
  TuningRecord record_;
  Search search_;
  Trials trials_;
  Calm calm_;
  bool wasCalm_ = true;
  std::deque<Candidate*> postponed_;
  double trialSeconds_;
  double bestRatio_ = 1;
};

}  // namespace

TuningKey tuningKey(const Program& program) {
  const Function& function = program.original(program.selected());
  if (isScheduled(function)) {
    throw error("already-scheduled", "`{}` is already scheduled, so there is nothing to tune", function.name)
        .help("tune the kernel that it was made from");
  }
  if (program.options().target.interprets())
    throw error("bad-argument", "the interpreter cannot be tuned for");
  return TuningKey::of(function, program.options().target.resolve(), program.constants(program.selected()));
}

TuningRecord tune(const Program& program, const TuneOptions& options) {
  return Tuner(program, options).run();
}

std::string printTunedTrace(const Program& program, const TuningRecord& record, bool asPython) {
  Schedule schedule = program.schedule();
  schedule.workOn(program.original(program.selected()).name);
  record.applyTo(schedule);
  const TraceStyle style{program.module().dialect};
  return asPython ? traceToPython(schedule.trace(), style) : traceToJson(schedule.trace(), style);
}

double parseSeconds(std::string_view text) {
  constexpr double kMaxSeconds = 1e7;
  constexpr std::pair<llvm::StringLiteral, double> kUnits[] = {
      {"ms", 1e-3}, {"s", 1}, {"min", 60}, {"m", 60}, {"h", 3600}};
  llvm::StringRef number = llvm::StringRef(text).trim();
  const auto* unit =
      llvm::find_if(kUnits, [&](const auto& known) { return number.consume_back(known.first); });
  double seconds = 0;
  if (!number.trim().getAsDouble(seconds)) seconds *= unit == std::end(kUnits) ? 1 : unit->second;
  if (seconds > 0 && seconds <= kMaxSeconds) return seconds;
  throw error("bad-argument", "`{}` is not a length of time such as 30s, 5m or 1h", text);
}

const std::atomic<bool>& catchInterrupts() {
  struct sigaction action{};
  action.sa_handler = [](int) { isInterrupted = true; };
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
  return isInterrupted;
}

void showTuneProgress(const TuneProgress& progress, double budget) {
  const bool isTerminal = isatty(STDERR_FILENO) != 0;
  std::string text = isTerminal ? "\r\x1b[K" : "";
  if (!progress.event.empty()) text += fmt::format("[{:5.1f} s] {}\n", progress.seconds, progress.event);
  if (isTerminal && progress.candidates > 0) {
    text += fmt::format("{:.0f} of {:.0f} s, {} candidates, the best at {:.2f}x", progress.seconds, budget,
                        progress.candidates, progress.bestSpeedup);
  }
  std::fputs(text.c_str(), stderr);
}

}  // namespace tirc
