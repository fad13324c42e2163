#include "tirc/schedule/schedule.h"

#include "support/catch.h"
#include "tirc/ir/equality.h"
#include "tirc/ir/text/parser.h"
#include "tirc/schedule/primitives/fuse.h"
#include "tirc/schedule/primitives/loop_kind.h"
#include "tirc/schedule/primitives/queries.h"
#include "tirc/schedule/primitives/sampling.h"
#include "tirc/schedule/primitives/split.h"
#include "tirc/schedule/replay.h"
#include "tirc/schedule/trace/writer.h"

namespace tirc {
namespace {

Function rowSums() {
  return parseFunction(R"(
@T.prim_func
def sums(A: T.Buffer((24, 8), "float32"), B: T.Buffer((24,), "float32")):
    for i, k in T.grid(24, 8):
        with T.block("B"):
            vi, vk = T.axis.remap("SR", [i, k])
            B[vi] = B[vi] + A[vi, vk]
)");
}

void requireReplays(const Schedule& schedule) {
  Schedule replayed(rowSums());
  applySchedule(replayed,
                std::make_shared<const SourceFile>(SourceFile{"t.json", traceToJson(schedule.trace())}));
  REQUIRE(structurallyEqual(replayed.function(), schedule.function()));
}

}  // namespace

TEST_CASE("a refused step leaves no mark, not even the query for its block") {
  Schedule schedule(rowSums());
  Stmt body = schedule.function().body;
  LoopRef reduction{body.to<Block>().body.to<For>().body.id()};
  REQUIRE_THROWS_AS(schedule.run(Parallel{reduction}), Error);
  REQUIRE(schedule.trace().empty());
  REQUIRE(schedule.function().body.same(body));
}

TEST_CASE("a handle made from an id is recorded with the queries that find it") {
  Schedule schedule(rowSums());
  schedule.run(Split{{schedule.function().body.to<Block>().body.id()}, {kInferred, 5}});
  REQUIRE(instructionToPython(*schedule.trace()[0]) == R"(b0 = sch.get_sblock(name="B", func_name="main"))");
  REQUIRE(instructionToPython(*schedule.trace()[1]) == "l1, l2 = sch.get_loops(block=b0)");
  requireReplays(schedule);
}

TEST_CASE("an attempt that fails or is given up leaves no mark") {
  Schedule schedule(rowSums());
  std::vector<LoopRef> loops = schedule.run(GetLoops{"B"});
  Stmt body = schedule.function().body;
  size_t steps = schedule.trace().size();
  auto splitAnd = [&](Callback<bool()> rest) {
    return schedule.attempt(
        [&] { return schedule.run(Split{loops[0], {kInferred, 4}}).size() == 2 && rest(); });
  };
  REQUIRE_FALSE(splitAnd([] { return false; }));
  REQUIRE_THROWS_AS(splitAnd([&] {
                      schedule.run(Parallel{loops[1]});
                      return true;
                    }),
                    Error);
  REQUIRE(schedule.trace().size() == steps);
  REQUIRE(schedule.function().body.same(body));
  REQUIRE(splitAnd([] { return true; }));
  REQUIRE(schedule.trace().size() == steps + 1);
  requireReplays(schedule);
}

TEST_CASE("copies are independent, and take each other's handles where those still mean something") {
  Schedule first(rowSums());
  Schedule second = first;
  std::vector<LoopRef> loops = first.run(GetLoops{"B"});
  std::vector<IntArg> factors =
      first.run(SamplePerfectTile{.loop = loops[0], .count = 2, .decision = {{6, 4}}});
  LoopRef fused = first.run(Fuse{loops});
  std::vector<LoopRef> tiles = second.run(Split{loops[0], factors});
  REQUIRE(first.get(fused).extent.is(192));
  REQUIRE(second.get(tiles[1]).extent.is(4));
  REQUIRE_THROWS_AS(second.get(fused), Error);
  requireReplays(first);
  requireReplays(second);
}

TEST_CASE("sampled tiles multiply to the extent, respect the limit and follow from the seed") {
  for (uint64_t seed = 0; seed < 50; ++seed) {
    auto sample = [&] {
      Schedule schedule(rowSums());
      schedule.seed(seed);
      std::vector<int64_t> values;
      for (IntArg factor : schedule.run(SamplePerfectTile{schedule.run(GetLoops{"B"})[0], 3, 4})) {
        values.push_back(*factor.value);
      }
      return values;
    };
    std::vector<int64_t> factors = sample();
    REQUIRE(factors[0] * factors[1] * factors[2] == 24);
    REQUIRE(factors[2] <= 4);
    REQUIRE(factors == sample());
  }
}

TEST_CASE("thousands of splits and fusions leave the program as small as it was") {
  Schedule schedule(rowSums());
  LoopRef loop = schedule.run(GetLoops{"B"})[0];
  for (int round = 0; round < 2000; ++round)
    loop = schedule.run(Fuse{schedule.run(Split{loop, {kInferred, 4}})});
  REQUIRE(schedule.get(loop).var.name().size() < 256);
  REQUIRE(schedule.get(BlockRef("B")).iters[0].binding.same(schedule.get(loop).var));
}

}  // namespace tirc
