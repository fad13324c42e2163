// A libFuzzer target for the readers of scripts and traces: whatever they accept must replay from its trace.

#include "tirc/compiler/io/files.h"
#include "tirc/ir/text/parser.h"
#include "tirc/schedule/replay.h"
#include "tirc/schedule/trace/writer.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer chooses the name.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const tirc::Function kKernel = tirc::parseFunction(R"(
@T.prim_func
def main(A: T.Buffer((24, 16)), B: T.Buffer((16, 32)), D: T.Buffer((24, 32))):
    C = T.alloc_buffer((24, 32))
    for i, j, k in T.grid(24, 32, 16):
        with T.block("C"):
            vi, vj, vk = T.axis.remap("SSR", [i, j, k])
            with T.init():
                C[vi, vj] = T.float32(0)
            C[vi, vj] = C[vi, vj] + A[vi, vk] * B[vk, vj]
    for i, j in T.grid(24, 32):
        with T.block("D"):
            vi, vj = T.axis.remap("SS", [i, j])
            D[vi, vj] = T.max(C[vi, vj], T.float32(0))
)");
  tirc::Schedule schedule(kKernel);
  try {
    tirc::applySchedule(schedule, tirc::textSource("input", {data, data + size}));
  } catch (const tirc::Error& refusal) {
    TIRC_CHECK(!refusal.diagnostic().render().empty());
    return 0;
  }
  tirc::Schedule replayed(kKernel);
  tirc::applySchedule(replayed, tirc::textSource("trace", tirc::traceToJson(schedule.trace())));
  return 0;
}
