#include "tirc/compiler/tune/tune.h"

#include "support/catch.h"
#include "tirc/compiler/io/files.h"
#include "tirc/compiler/tune/trial.h"

namespace tirc {
namespace {

// Too long for B to stay in registers, so that inlining it saves packets.
const char* const kKernel = R"(
@T.prim_func
def main(A: T.Buffer((8000,), "int32"), C: T.Buffer((8000,), "int32")):
    B = T.alloc_buffer((8000,), "int32")
    for i in range(8000):
        with T.block("B"):
            vi = T.axis.spatial(8000, i)
            B[vi] = A[vi] * 3
    for i in range(8000):
        with T.block("C"):
            vi = T.axis.spatial(8000, i)
            C[vi] = B[vi] + 1
)";

const char* const kFast = "sch.compute_inline('B')";
const char* const kWrong = "sch.unsafe_set_dtype('B', 0, 'int8')";

/// One decision, whose alternatives are these scripts.
Plans choosingAmong(const std::vector<std::string>& scripts) {
  return [scripts](Schedule& schedule, const std::vector<size_t>& choices) {
    applySchedule(schedule, textSource("<plan>", scripts[choices.empty() ? 0 : choices[0]]));
    return std::vector<Decision>{{"the script", std::vector(scripts.size(), 1.0)}};
  };
}

Program onHexagon() {
  return {textSource("<kernel>", kKernel), {.schedule = ScheduleChoice::None, .target = {"hexagon-v68"}}};
}

TEST_CASE("The tuner drops a wrong plan and takes the cheapest right one") {
  std::string events;
  const TuningRecord record = tune(
      onHexagon(), {.seconds = 1000,
                    .progress = [&](const TuneProgress& progress) { events += progress.event; },
                    .plans = choosingAmong({"pass", kWrong, "sch.annotate('B', 'idle', 1)", kFast, "pass"})});
  CHECK(record.choices == std::vector<size_t>{3});
  CHECK(record.candidates == 3);
  CHECK(record.cost < record.untunedCost);
  CHECK(events.find("candidate 1 is dropped: value 0 of `C`") != std::string::npos);

  SECTION("and keeps it through a later search that has no time or is interrupted") {
    const std::atomic<bool> interrupt = GENERATE(false, true);
    const TuningRecord again = tune(onHexagon(), {.seconds = 1e-3,
                                                  .earlier = {record},
                                                  .interrupt = &interrupt,
                                                  .plans = choosingAmong({"pass", "pass", "pass", "pass"})});
    CHECK(again.trace == record.trace);
    CHECK(again.cost == record.cost);
  }
}

TEST_CASE("The untuned plan stands when nothing beats it") {
  const TuningRecord record = tune(onHexagon(), {.seconds = 1000, .plans = choosingAmong({kFast, "pass"})});
  CHECK(record.choices.empty());
  CHECK(record.cost == record.untunedCost);
}

TEST_CASE("A candidate that never ends, strays or fails is dropped") {
  const auto kernel = [](const std::string& body) {
    return parseFunction(
        "@T.prim_func\ndef main(A: T.Buffer((8,), 'float32'), J: T.Buffer((1,), 'uint8')):\n" + body);
  };
  const Function right = kernel("  A[0] = 1.0");
  const Trials trials(right, Schedule(right), {"host", 1}, {}, {}, /*timeLimit=*/2);
  const auto failureOf = [&](const std::string& body) {
    const Schedule schedule(kernel(body));
    return trials.run(std::array{&schedule}, {.turns = 1}).front().failure;
  };
  CHECK(failureOf("  A[0] = 1.00001").empty());
  CHECK(failureOf("  A[0] = 1.01").starts_with("value 0 of `A` is 1.01"));
  CHECK(failureOf("  A[0] = T.float32('nan')").starts_with("value 0 of `A` is nan"));
  CHECK(
      failureOf("  A[T.Cast('int32', J[0]) + 8 * T.Cast('int32', A[1] != 0.0)] = 1.0").find("out of range") !=
      std::string::npos);
  CHECK(failureOf("  while A[1] != 0.0:\n    A[0] = A[0] + 1.0").starts_with("it did not finish"));
}

TEST_CASE("A run counts only if the untuned plan is as fast in it as on a calm machine") {
  Calm calm;
  CHECK_FALSE(calm.holdsIn({.cost = 70, .untunedCost = 8000, .waiting = 0.9}));
  CHECK(calm.holdsIn({.cost = 70, .untunedCost = 50, .waiting = 0.01}));
  CHECK(calm.holdsIn({.cost = 70, .untunedCost = 55, .waiting = 0.5}));
  CHECK_FALSE(calm.holdsIn({.cost = 70, .untunedCost = 100, .waiting = 0.01}));
}

TEST_CASE("The search combines gains, and its shares meet every alternative once") {
  const Plans plans = [](Schedule& schedule, std::vector<size_t> choices) {
    choices.resize(3);
    applySchedule(schedule, textSource("<plan>", fmt::format("sch.annotate('C', 'plan', [{}, {}, {}])",
                                                             choices[0], choices[1], choices[2])));
    const std::vector<double> costs{1, 1.05, 1.1, 1.2, 1.3};
    return std::vector<Decision>{{"a", costs}, {"b", costs}, {"c", costs}};
  };
  const std::vector<size_t> best{4, 2, 3};
  Search search(Schedule(parseFunction(kKernel)), plans, {});
  for (int trial = 0; trial < 16; ++trial) {
    Candidate& candidate = *search.next();
    double ratio = 1;
    for (size_t i = 0; i < best.size(); ++i)
      ratio *= candidate.rankAt(i) == best[i] ? 0.8 : candidate.rankAt(i) == 0 ? 1 : 1.1;
    search.record(candidate, ratio);
  }
  CHECK(search.leaders(1).front()->choices == best);

  std::multiset<std::vector<size_t>> met;
  for (size_t index = 0; index < 3; ++index) {
    Search share(Schedule(parseFunction(kKernel)), plans, {index, 3});
    while (const Candidate* candidate = share.next()) met.insert(candidate->choices);
  }
  CHECK(met.size() == 12);
  CHECK(std::set(met.begin(), met.end()).size() == 12);
}

}  // namespace
}  // namespace tirc
