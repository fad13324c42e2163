#include "tirc/compiler/tune/trial.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringRef.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/MemoryBuffer.h>
#include <llvm/Support/Threading.h>

#include <cmath>
#include <cstring>
#include <nlohmann/json.hpp>

#include "tirc/compiler/parameters.h"
#include "tirc/compiler/run/seeded.h"
#include "tirc/compiler/verify.h"

namespace tirc {
namespace {

using Json = nlohmann::json;

constexpr double kUntunedSeconds = 0.05;
/// A candidate that takes this many times as long as the untuned plan did, compiling included, is stopped.
constexpr double kPatience = 10;
constexpr double kLeastTimeLimit = 3;
constexpr int64_t kVerifyEffort = ComparisonOptions{}.effort / 4;

/// A line of JSON and then any bytes. A refusal crosses to the parent in that line.
std::string answerOf(Callback<std::string(Json&)> work) {
  Json head = Json::object();
  std::string bytes;
  try {
    bytes = work(head);
  } catch (const Error& refusal) {
    const Diagnostic& diagnostic = refusal.diagnostic();
    head = {{"code", diagnostic.code},
            {"message", diagnostic.message},
            {"notes", diagnostic.notes},
            {"helps", diagnostic.helps}};
  }
  return head.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n' + bytes;
}

Json headOf(const ChildResult& result) {
  if (!result.mishap.empty())
    throw error("crashed", "it {}", result.mishap).note(llvm::StringRef(result.output).trim().str());
  Json head = Json::parse(result.answer.substr(0, result.answer.find('\n')));
  if (!head.contains("code")) return head;
  Error refusal(head["code"].get<std::string>(), head["message"]);
  head["notes"].get_to(refusal.diagnostic().notes);
  head["helps"].get_to(refusal.diagnostic().helps);
  throw std::move(refusal);
}

/// Two orders of summation agree in about half of a float's digits, measured against the typical value.
std::optional<int64_t> firstDisagreement(DType type, const std::byte* expected, const std::byte* found,
                                         int64_t count) {
  const auto at = [&](const std::byte* values, int64_t i) {
    return readNumber(type, values + i * type.bytes());
  };
  double total = 0;
  for (int64_t i = 0; type.isFloat() && i < count; ++i) {
    if (const double value = at(expected, i).real; std::isfinite(value)) total += std::abs(value);
  }
  const double typical = total / static_cast<double>(count);
  const int digits = type == kBFloat16 ? 8 : type == kFloat16 ? 11 : type == kFloat32 ? 24 : 53;
  const double share = std::exp2(1 - digits / 2);
  for (int64_t i = 0; i < count; ++i) {
    const Number a = at(expected, i);
    const Number b = at(found, i);
    if (a.integer == b.integer) continue;
    if (!type.isFloat()) return i;
    const bool isClose =
        std::isfinite(a.real) && std::abs(a.real - b.real) <= share * (std::abs(a.real) + typical);
    if (!isClose && !(std::isnan(a.real) && std::isnan(b.real))) return i;
  }
  return std::nullopt;
}

/// Other programs only ever add time, so the quicker turns say most about the code.
double lowerQuartile(std::vector<double> samples) {
  llvm::sort(samples);
  return samples[(samples.size() - 1) / 4];
}

/// How long this process's threads have been ready to run without a processor, by Linux's own count.
double secondsWaited() {
  double nanoseconds = 0;
  std::error_code status;
  for (llvm::sys::fs::directory_iterator thread("/proc/self/task", status), end; !status && thread != end;
       thread.increment(status)) {
    const auto counts = llvm::MemoryBuffer::getFileAsStream(thread->path() + "/schedstat");
    double waited = 0;
    if (counts && !(*counts)->getBuffer().split(' ').second.split(' ').first.getAsDouble(waited))
      nanoseconds += waited;
  }
  return nanoseconds * 1e-9;
}

Outcome outcomeOf(const Race& race) {
  // A sign test: a fair coin gives this many wins about one time in forty.
  const auto turns = static_cast<double>(race.first.size());
  double wins = 0;
  for (const auto& [untuned, candidate] : llvm::zip_equal(race.first, race.second))
    wins += candidate < untuned ? 1 : 0;
  return {.cost = lowerQuartile(race.second),
          .untunedCost = lowerQuartile(race.first),
          .isClearlyAhead = wins >= turns / 2 + std::sqrt(turns)};
}

}  // namespace

bool Calm::holdsIn(const Outcome& outcome) {
  constexpr double kMostWaiting = 0.2;
  constexpr double kMostSlowdown = 1.4;
  if (outcome.waiting <= kMostWaiting)
    leastUntunedCost_ = std::min(outcome.untunedCost, leastUntunedCost_.value_or(outcome.untunedCost));
  return leastUntunedCost_ && outcome.untunedCost <= *leastUntunedCost_ * kMostSlowdown;
}

Trials::Trials(Function original, const Schedule& untuned, TargetChoice target, std::vector<size_t> constants,
               Scalars scalars, double timeLimit)
    : original_(std::move(original)),
      untuned_(untuned.function()),
      target_(std::move(target)),
      isEmulated_(target_.resolve().isEmulated()),
      constants_(std::move(constants)),
      scalars_(std::move(scalars)),
      timeLimit_(timeLimit) {
  ArgumentBinder binder(original_);
  binder.setScalars(scalars_);
  inputs_ = seededArguments(original_, binder);
  for (const auto& [position, use] : llvm::enumerate(parameterUses(original_))) {
    if (use.isWritten) written_.push_back(position);
  }
  runInChildren(
      1, {1, timeLimit_}, [&](size_t) { return runUntuned(); },
      [&](size_t, const ChildResult& result) {
        try {
          untunedCost_ = headOf(result)["cost"];
        } catch (Error& refusal) {
          refusal.diagnostic().message.insert(0, "the untuned kernel cannot be measured: ");
          throw;
        }
        expected_ = result.answer.substr(result.answer.find('\n') + 1);
        untunedSeconds_ = result.seconds;
      });
}

size_t Trials::width() const { return isEmulated_ ? llvm::hardware_concurrency().compute_thread_count() : 1; }

/// Linux is slow to part the threads of a new process, which then wait for each other on one processor. A
/// kernel that leaves processors free is not bound, since other searches would be bound to the same ones.
void Trials::bindThreads() const {
  if (target_.resolve().machine.threads == llvm::hardware_concurrency().compute_thread_count())
    setenv("OMP_PROC_BIND", "true", /*replace=*/0);
}

std::string Trials::runUntuned() const {
  bindThreads();
  return answerOf([&](Json& head) {
    const Executable executable(untuned_, target_, constants_);
    std::string outputs = outputsOf(executable);
    const Timing timing = measure(executable, inputs_, kUntunedSeconds);
    head["cost"] = timing.packets ? static_cast<double>(*timing.packets) : timing.medianMicroseconds;
    return outputs;
  });
}

std::string Trials::outputsOf(const Executable& executable) const {
  Arguments arguments = inputs_;
  for (const size_t position : written_) arguments.values[position] = arguments.values[position].clone();
  executable.run(arguments);
  std::string bytes;
  for (const size_t position : written_) {
    const Array& output = arguments.values[position];
    bytes.append(reinterpret_cast<const char*>(output.data()), output.bytes());
  }
  return bytes;
}

void Trials::compareOutputs(const std::string& outputs) const {
  if (outputs == expected_) return;
  const auto* expected = reinterpret_cast<const std::byte*>(expected_.data());
  const auto* found = reinterpret_cast<const std::byte*>(outputs.data());
  for (const size_t position : written_) {
    const Array& form = inputs_.values[position];
    const DType type = form.type.element();
    if (const std::optional<int64_t> i =
            firstDisagreement(type, expected, found, form.bytes() / type.bytes())) {
      throw error("wrong-value", "value {} of `{}` is {}, where the untuned plan gives {}", *i,
                  original_.params[position].name(),
                  toText(type, readNumber(type, found + *i * type.bytes())),
                  toText(type, readNumber(type, expected + *i * type.bytes())));
    }
    expected += form.bytes();
    found += form.bytes();
  }
}

Outcome Trials::judge(const Schedule& schedule, const TrialRules& rules) const {
  bindThreads();
  const Executable candidate(schedule.function(), target_, constants_);
  compareOutputs(outputsOf(candidate));
  if (rules.verifies) verify(original_, candidate, {}, {.scalars = scalars_, .effort = kVerifyEffort});
  if (isEmulated_) {
    const auto packets = static_cast<double>(*measure(candidate, inputs_).packets);
    return {.cost = packets, .untunedCost = untunedCost_, .isClearlyAhead = packets < untunedCost_};
  }
  const Executable untuned(untuned_, target_, constants_);
  const Stopwatch watch;
  const double waitedBefore = secondsWaited();
  Outcome outcome = outcomeOf(race(untuned, candidate, inputs_, [&](const Race& soFar) {
    const size_t turns = soFar.first.size();
    if (turns >= 2 && rules.hopelessRatio > 0 && outcomeOf(soFar).ratio() > rules.hopelessRatio) return true;
    return turns >= rules.turns && watch.seconds() >= rules.seconds;
  }));
  outcome.waiting = (secondsWaited() - waitedBefore) / watch.seconds();
  return outcome;
}

std::vector<Outcome> Trials::run(std::span<const Schedule* const> schedules, const TrialRules& rules) const {
  const double patience = std::max(kLeastTimeLimit, untunedSeconds_ * kPatience) * (rules.verifies ? 3 : 1);
  const ChildLimits limits{static_cast<int>(width()), std::min(timeLimit_, patience) + rules.seconds,
                           rules.interrupt};
  std::vector<Outcome> outcomes(schedules.size(), {.failure = "it was interrupted"});
  const auto job = [&](size_t number) {
    return answerOf([&](Json& head) {
      const Outcome outcome = judge(*schedules[number], rules);
      head = {{"cost", outcome.cost},
              {"untuned", outcome.untunedCost},
              {"ahead", outcome.isClearlyAhead},
              {"waiting", outcome.waiting}};
      return std::string();
    });
  };
  runInChildren(schedules.size(), limits, job, [&](size_t number, const ChildResult& result) {
    try {
      const Json head = headOf(result);
      outcomes[number] = {{}, head["cost"], head["untuned"], head["ahead"], head["waiting"]};
    } catch (const Error& refusal) {
      outcomes[number].failure = refusal.what();
    }
  });
  return outcomes;
}

}  // namespace tirc
