// Applies random steps, legal or not, to random kernels. Whatever tirc accepts must keep the values, survive
// printing and replay, and compile. Cases run in a child process, so that a crash or a hang is reported too.

#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <array>
#include <chrono>
#include <cstring>
#include <set>

#include "checks.h"
#include "kernels.h"
#include "steps.h"

namespace tirc::property {
namespace {

struct Options {
  uint64_t seed = 0;
  uint64_t count = 300;
  int seconds = 0;
  int autoPercent = 5;
  bool showsSteps = false;
  TargetChoice target{.threads = 2};
  std::chrono::steady_clock::time_point start = std::chrono::steady_clock::now();

  bool isOver(uint64_t done) const {
    return seconds > 0 ? std::chrono::steady_clock::now() - start > std::chrono::seconds(seconds)
                       : done >= count;
  }
};

/// In memory that the parent shares with its children.
struct Tally {
  uint64_t cases = 0;
  uint64_t failures = 0;
  /// For each primitive, how often it was refused and accepted.
  std::array<std::array<uint64_t, 2>, 256> steps{};
  /// The case in hand, up to the step in hand.
  std::array<char, 1 << 16> current{};

  void remember(const Case& subject) {
    *fmt::format_to_n(current.data(), current.size() - 1, "{}", subject.text()).out = 0;
  }
};

void report(const Failure& failure, std::string_view text) {
  std::string comment = "# FAILED " + failure.kind + "\n# ";
  for (char letter : failure.detail) comment += letter == '\n' ? "\n# " : std::string(1, letter);
  fmt::print("{}\n{}# ---\n", comment, text);
  std::fflush(stdout);
}

void runCase(Case& subject, const Options& options, Tally& tally) {
  constexpr int kMostAttempts = 40;
  Random random(subject.seed);
  subject.kernel = randomKernel(random);
  subject.size = random.oneOf({1, 2, 3, 4, 5, 7, 8, 11});
  tally.remember(subject);
  Trial trial(subject, options.target);
  auto attempt = [&](std::string step) {
    subject.steps.push_back(std::move(step));
    tally.remember(subject);
    bool isAccepted = trial.apply(subject.steps.back());
    if (!isAccepted) subject.steps.pop_back();
    return isAccepted;
  };
  size_t wanted = random.between(2, 9);
  bool isAuto = random.percent(options.autoPercent) && attempt(std::string(kAutoStep));
  for (int count = 0; !isAuto && count < kMostAttempts && subject.steps.size() < wanted; ++count) {
    const Primitive& primitive = randomPrimitive(random);
    bool isAccepted = attempt(randomStep(random, trial.function(), primitive));
    ++tally.steps.at(&primitive - allPrimitives().data())[isAccepted];
  }
  tally.remember(subject);
  trial.finish();
}

/// Shows one case for each kind of failure and last step.
void runCases(const Options& options, Tally& tally) {
  constexpr unsigned kSecondsForACase = 20;
  std::set<std::string> shown;
  for (; !options.isOver(tally.cases); ++tally.cases) {
    alarm(kSecondsForACase);
    Case subject{.seed = options.seed + tally.cases};
    try {
      runCase(subject, options, tally);
    } catch (Failure& failure) {
      ++tally.failures;
      alarm(10 * kSecondsForACase);
      minimise(subject, failure, options.target);
      std::string last =
          subject.steps.empty() ? "" : subject.steps.back().substr(0, subject.steps.back().find('('));
      if (shown.insert(failure.kind + last).second) report(failure, subject.text());
    }
  }
}

int run(const Options& options) {
  void* memory = mmap(nullptr, sizeof(Tally), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  TIRC_CHECK(memory != MAP_FAILED);
  Tally& tally = *new (memory) Tally;
  while (!options.isOver(tally.cases)) {
    pid_t child = fork();
    TIRC_CHECK(child >= 0);
    if (child == 0) {
      runCases(options, tally);
      return 0;
    }
    int status = 0;
    waitpid(child, &status, 0);
    if (status == 0) break;
    report({WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "an early exit", ""}, tally.current.data());
    ++tally.failures;
    ++tally.cases;
  }
  uint64_t accepted = 0;
  uint64_t refused = 0;
  for (size_t index = 0; index < allPrimitives().size(); ++index) {
    auto [no, yes] = tally.steps[index];
    if (options.showsSteps)
      fmt::print("# {:<28}{:>8} accepted{:>8} refused\n", allPrimitives()[index].info->method, yes, no);
    accepted += yes;
    refused += no;
  }
  fmt::print("# {} schedules from seed {} on {}: {} steps accepted, {} refused, {} schedules failed\n",
             tally.cases, options.seed, options.target.name, accepted, refused, tally.failures);
  return tally.failures == 0 && (accepted > 0 || options.autoPercent == 100) ? 0 : 1;
}

}  // namespace
}  // namespace tirc::property

int main(int argc, char** argv) {
  tirc::property::Options options;
  CLI::App app(
      "Checks random schedules of random kernels, and prints each failure as a file for `tirc check`.");
  app.option_defaults()->always_capture_default();
  app.add_option("--seed", options.seed, "The first case; each case has the next seed");
  app.add_option("--count", options.count, "How many cases to run");
  app.add_option("--seconds", options.seconds, "Run for this long instead");
  app.add_option("--target", options.target.name, "Where to run; `interp` interprets the lowered program");
  app.add_option("--auto", options.autoPercent, "The percentage of cases for the auto-scheduler");
  app.add_flag("--steps", options.showsSteps, "Count the accepted and refused steps of each primitive");
  CLI11_PARSE(app, argc, argv);
  return tirc::property::run(options);
}
