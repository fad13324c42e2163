#include <array>
#include <numeric>

#include "tirc/compiler/verify.h"
#include "tirc/schedule/primitives/queries.h"
#include "tirc/schedule/primitives/split.h"
#include "tirc/schedule/trace/writer.h"
#include "triple.h"

int main(int argc, char** argv) {
  std::array<int32_t, 64> input{};
  std::array<int32_t, 64> output{};
  std::iota(input.begin(), input.end(), 0);
  if (argc != 2 || triple(input.data(), output.data()) != 0) return 1;
  fmt::print("triple(7) = {}\n", output[7]);

  const tirc::Function original = tirc::parseModule(tirc::readSource(argv[1])).select();
  tirc::Schedule schedule(original);
  const std::vector<tirc::LoopRef> loops = schedule.run(tirc::GetLoops{.block = "B"});
  schedule.run(tirc::Split{.loop = loops[0], .factors = {tirc::kInferred, 16}});
  fmt::print("{}{}\n", tirc::traceToPython(schedule.trace()), tirc::verify(original, schedule, {}).summary());
}
