#include "tirc/compiler/explain/roofline.h"

#include "tirc/compiler/run/seeded.h"

namespace tirc {
namespace {

constexpr double kProbeSeconds = 0.1;

/// Arithmetic on data. Indices, conditions and conversions do not count.
double operationsIn(const Expr& expr) {
  if (expr.kind() != ExprKind::Call || expr.type().isBool() || !readsMemory(expr)) return 0;
  const Op op = expr.op();
  const bool computes = op != Op::Cast && op != Op::Reinterpret && op != Op::Select && op != Op::IfThenElse &&
                        op != Op::Let && op != Op::Broadcast && op != Op::Shuffle;
  double count = computes ? expr.type().lanes * (op == Op::MulAdd ? 2 : 1) : 0;
  for (const Expr& operand : expr.operands()) count += operationsIn(operand);
  return count;
}

double operationsIn(const Stmt& stmt, const SizeValues& sizes) {
  if (const auto* store = stmt.as<Store>()) return operationsIn(store->value);
  if (const auto* block = stmt.as<Block>()) return operationsIn(block->body, sizes);
  double count = stmt.as<Let>() != nullptr ? operationsIn(stmt.to<Let>().value) : 0;
  forEachChild(stmt, [&](const Stmt& child) { count += operationsIn(child, sizes); });
  const auto* loop = stmt.as<For>();
  return loop != nullptr
             ? count *
                   static_cast<double>(std::max<int64_t>(0, evaluateSize(loop->extent, sizes).value_or(1)))
             : count;
}

/// Each thread keeps enough independent vector sums to fill the multiply-add units, and adds `term` to them.
constexpr std::string_view kProbe = R"(
@T.prim_func
def probe(X: T.Buffer(({threads}, {rows}, {sums}, {lanes}), "float32"), Y: T.Buffer(({threads}, {sums}, {lanes}), "float32")):
    for t in T.parallel({threads}):
        with T.block("thread"):
            S = T.alloc_buffer(({sums}, {lanes}), "float32", scope="local")
            for s in T.unroll({sums}):
                for v in T.vectorized({lanes}):
                    S[s, v] = X[t, 0, s, v]
            for r in range({rounds}):
                for s in T.unroll({sums}):
                    for v in T.vectorized({lanes}):
                        S[s, v] = {update}
            for s in T.unroll({sums}):
                for v in T.vectorized({lanes}):
                    Y[t, s, v] = S[s, v]
)";

/// The updates of one lane that the probe makes in a nanosecond, streaming through `bytes` if that is not 0.
double probeRate(const TargetChoice& target, double bytes) {
  constexpr int kSums = 12;
  constexpr int64_t kArithmeticRounds = 100'000;
  constexpr int64_t kMinStreamRows = 1024;
  const Machine machine = target.resolve().machine;
  const int lanes = machine.lanesOf(kFloat32);
  const int64_t width = int64_t{machine.threads} * kSums * lanes;
  const int64_t rows =
      bytes > 0 ? std::max(kMinStreamRows, static_cast<int64_t>(bytes) / (width * kFloat32.bytes())) : 1;
  const int64_t rounds = bytes > 0 ? rows : kArithmeticRounds;
  const Function probe = parseFunction(fmt::format(
      fmt::runtime(kProbe), fmt::arg("threads", machine.threads), fmt::arg("rows", rows),
      fmt::arg("sums", kSums), fmt::arg("lanes", lanes), fmt::arg("rounds", rounds),
      fmt::arg("update", bytes > 0 ? "S[s, v] + X[t, r, s, v]" : "S[s, v] * T.float32(0.5) + T.float32(1)")));
  const Timing timing =
      measure(Executable(probe, target), seededArguments(probe, ArgumentBinder(probe)), kProbeSeconds);
  return static_cast<double>(rounds * width) / (timing.leastMicroseconds * 1e3);
}

}  // namespace

double Roofline::achieved() const {
  if (!timing) return 0;
  return operations /
         (timing->packets ? static_cast<double>(*timing->packets) : timing->medianMicroseconds * 1e3);
}

std::string Roofline::summary() const {
  if (!timing) return "not timed, because this machine cannot run the target";
  const std::string cost = timing->packets ? fmt::format("{} packets", *timing->packets)
                                           : fmt::format("{:.1f} µs", timing->medianMicroseconds);
  if (operations == 0) return cost + "; it only moves data";
  return fmt::format("{}, {:.1f} {}: {:.0f}% of the roof that {} sets", cost, achieved(), operationsUnit,
                     100 * achieved() / roof(), roof() < peakOperations ? "memory" : "arithmetic");
}

Roofline measureRoofline(const Function& original, const Function& scheduled, const Executable* executable,
                         const Arguments& arguments, const TargetChoice& target) {
  Roofline roofline{.operations = operationsIn(original.body, sizeValuesOf(scheduled, arguments))};
  for (const Array& array : arguments.values) roofline.bytes += static_cast<double>(array.bytes());
  if (executable != nullptr) roofline.timing = measure(*executable, arguments);
  if (roofline.timing && !roofline.timing->packets) {
    roofline.peakOperations = 2 * probeRate(target, 0);
    roofline.peakBytes =
        static_cast<double>(kFloat32.bytes()) * probeRate(target, std::max(roofline.bytes, 1.0));
    roofline.operationsUnit = "Gop/s";
    roofline.bytesUnit = "GB/s";
    return roofline;
  }
  const Target resolved = target.resolve();
  const Machine& machine = resolved.machine;
  const std::string_view unit = resolved.isEmulated() ? "packet" : "cycle";
  roofline.peakOperations = 2.0 * machine.fmaPorts * machine.lanesOf(kFloat32);
  roofline.peakBytes = static_cast<double>(machine.loadPorts) * machine.vectorBytes;
  roofline.operationsUnit = fmt::format("op/{}", unit);
  roofline.bytesUnit = fmt::format("B/{}", unit);
  return roofline;
}

}  // namespace tirc
