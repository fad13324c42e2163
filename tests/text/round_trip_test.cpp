#include <cmath>
#include <random>

#include "reading.h"
#include "support/catch.h"
#include "tirc/ir/build.h"
#include "tirc/ir/equality.h"
#include "tirc/ir/text/printer.h"
#include "tirc/ir/traverse.h"
#include "tirc/ir/verifier.h"

namespace tirc::test {
namespace {

void checkRoundTrip(const Function& function, std::initializer_list<int> releases = {19, 24, 25, 26, 27}) {
  for (int release : releases) {
    std::string text = printFunction(function, {release});
    INFO(text);
    Function again = parseFunction(text);
    CHECK(firstDifference(function, again).empty());
    CHECK(printFunction(again, {release}) == text);
  }
}

TEST_CASE("expressions follow TVMScript's typing rules") {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"w + 1", "w + T.int64(1)"},
      {"b + 1", R"(T.Cast("int32", b) + 1)"},
      {"b < 1", "b < T.int8(1)"},
      {"b < 300", R"(T.Cast("int32", b) < 300)"},
      {"u > -1", R"(T.Cast("int64", u) > T.int64(-1))"},
      {"b & 15", "T.bitwise_and(b, T.int8(15))"},
      {"u + n", R"(u + T.Cast("uint32", n))"},
      {"h * 0.5", R"(T.Cast("float32", h) * T.float32(0.5))"},
      {"d * 0.1", "d * T.float64(0.1)"},
      {"n * (7 / 2)", R"(T.Cast("float32", n) * T.float32(3.5))"},
      {"(n + 0) * 1 // 1 + T.int32(2) * 3", "n + 6"},
      {"T.Add(n, 0) + T.Mul(2, 3)", "T.Add(n, 0) + T.Mul(2, 3)"},
      {"x * 0 + 0", "T.Add(T.Mul(x, T.float32(0.0)), T.float32(0.0))"},
      {"-x + -T.float32(0)", "T.Add(x * T.float32(-1.0), T.float32(-0.0))"},
      {"n - (n - 1) * (n // (n % 3))", "n - (n - 1) * (n // (n % 3))"},
      {"0 <= n < 4 or not (n == 1) == (x < 0)", "0 <= n and n < 4 or not (n == 1) == (x < T.float32(0.0))"},
      {"x if n > 0 else 1", "T.if_then_else(n > 0, x, T.float32(1.0))"},
      {"T.ceildiv(n, 4) + T.truncdiv(n, 2)", "(n + 4 - 1) // 4 + T.Div(n, 2)"},
      {"T.truncmod(x, 2)", "T.fmod(x, T.float32(2.0))"},
      {"T.abs(n) + T.floor(n)", "T.Select(n >= 0, n, 0 - n) + n"},
      {R"(T.exp(n, dtype="float32"))", R"(T.exp(T.Cast("float32", n)))"},
      {R"(T.reinterpret(x, dtype="int32"))", R"(T.reinterpret("int32", x))"},
      {R"(x.astype("int8") * T.cast(1.9, "int8"))", R"(T.Cast("int8", x))"},
      {R"(T.max(x, T.min_value("float32")))", "T.max(x, T.float32(-3.4028234663852886e+38))"},
      {R"(T.min(h, T.float16("-inf")))", R"(T.min(h, T.float16("-inf")))"},
      {"T.Shuffle([A[0:2]], [1, 0, 1])", "T.Shuffle([A[T.Ramp(0, 1, 2)], T.float32(0.0)], [1, 0, 1])"},
      {"A[n:n + 4] + A[0:8:2]", "A[T.Ramp(n, 1, 4)] + A[T.Ramp(0, 2, 4)]"},
      {R"(N.vload([1, 0], "int32x4") + 1)", "N[1, T.Ramp(0, 1, 4)] + T.Broadcast(1, 4)"},
      {R"(T.call_pure_extern("float32", "tirc.mul_add", x, x, x))",
       R"(T.call_pure_extern("float32", "tirc.mul_add", x, x, x))"},
      {R"(T.cuda.warp_sum(x, width=n) + T.device_clock(dtype="float32"))",
       R"(T.cuda.warp_sum(x, width=n) + T.device_clock(dtype="float32"))"},
  };
  for (const auto& [text, wanted] : cases) {
    Function function = parseFunction(kernel("T.evaluate(" + text + ")"));
    CHECK(printExpr(function.body.to<Evaluate>().value) == wanted);
    checkRoundTrip(function);
  }
}

/// Trees that no builder has folded, so the printer must find a spelling that the reader leaves alone.
class RandomExpressions {
 public:
  explicit RandomExpressions(std::vector<Param> params) : params_(std::move(params)) {}

  Expr make(DType type, int depth) {
    if (depth == 0 || pick(6) == 0) return leaf(type);
    auto operand = [&](DType of) { return make(of, depth - 1); };
    DType other = params_[2 + pick(params_.size() - 2)].var.type().withLanes(type.lanes);
    switch (pick(6)) {
      case 0: return call(Op::Cast, type, {operand(other)});
      case 1:
        return call(pick(2) == 0 ? Op::Select : Op::IfThenElse, type,
                    {operand(kBool), operand(type), operand(type)});
      case 2:
        if (type.isBool()) return call(between(Op::Eq, Op::Ge), type, {operand(other), operand(other)});
        if (type.isFloat()) return call(between(Op::Abs, Op::Log1p), type, {operand(type)});
        return call(between(Op::BitAnd, Op::BitXor), type, {operand(type), operand(type)});
      default: break;
    }
    if (type.isBool() && pick(3) == 0) return call(Op::Not, type, {operand(type)});
    Op op = type.isBool() ? between(Op::And, Op::Or) : between(Op::Add, type.isFloat() ? Op::Div : Op::Max);
    return call(op, type, {operand(type), operand(type)});
  }

 private:
  size_t pick(size_t count) { return random_() % count; }
  Op between(Op first, Op last) {
    return static_cast<Op>(static_cast<size_t>(first) +
                           pick(static_cast<size_t>(last) - static_cast<size_t>(first) + 1));
  }

  Expr leaf(DType type) {
    if (type.isVector()) return broadcast(leaf(type.element()), type.lanes);
    for (const Param& param : params_) {
      if (param.var.type() == type && pick(2) == 0) return param.var;
    }
    if (pick(4) == 0) return pick(2) == 0 ? lowestValue(type) : highestValue(type);
    if (type.isFloat() && pick(2) == 0)
      return floatImm(std::ldexp(static_cast<double>(random_()), static_cast<int>(pick(200)) - 170), type);
    return constantOf(static_cast<int64_t>(pick(4)) - 1, type);
  }

  std::vector<Param> params_;
  std::mt19937 random_{1};
};

TEST_CASE("any expression prints to text that reads back as itself") {
  Function function = parseFunction(kernel("pass"));
  RandomExpressions random(function.params);
  for (int round = 0; round < 500; ++round) {
    Expr value = random.make((round % 2 == 0 ? kFloat32 : kInt32).withLanes(round % 3 == 0 ? 4 : 1), 4);
    function.body = Let{.var = Var("v", value.type()), .value = value, .body = noOp()};
    checkRoundTrip(function, {19, 26});
  }
}

TEST_CASE("every statement reads back in every dialect") {
  checkRoundTrip(parseFunction(R"(
@T.prim_func(s_tir=True)
def main(a: T.handle, B: T.Buffer((), "bool"), m: T.int32, opaque: T.handle):
    T.func_attr({"tirx.noalias": True, "target": T.target({"kind": "llvm", "num-cores": 2}), "note": "a\"\n\x01é"})
    n, s, t = T.int32(), T.int32(), T.int32()
    A = T.match_buffer(a, (n, m), "int32", strides=[s, 1], offset_factor=4, align=128)
    Own = T.sblock_alloc_buffer((n, 2, 8), "int8x4", scope="global.vtcm", axis_separators=[1])
    for i in T.parallel(2, n, annotations={"k": [1, 2.5, {"e": n}], "inf": float("inf")}):
        for j, k in T.grid(i, T.int64(4)):
            with T.sblock(""):
                vi = T.axis.scan((2, n), i)
                vk = T.axis.opaque(T.int64(4), k)
                T.where(j < m)
                V = T.match_buffer(A[vi, j:j + 4], (4,), "int32", strides=[t], offset_factor=1)
                with T.init():
                    V[0] = V.elem_offset + t
                T.call_extern("void", "f", V.access_ptr("rw"), T.address_of(V[1]), opaque)
    Flat = T.decl_buffer((n * m,), "uint32", data=A.data, elem_offset=A.elem_offset)
    Local = T.alloc_buffer((4,), "uint32", scope="local")
    on: T.let = T.Ramp(0, 1, 4) < n
    Local.vstore([0], T.Shuffle([Flat.vload([0], "uint32x4", predicate=on)], [3, 2, 1, 0]), predicate=on)
    with T.attr("node", "key", 1):
        assert n > 0, "empty"
    while B[()]:
        y = T.int32()
        if n == 1:
            A[0, 0] = T.Let(y * y, where={y: m + 1})
        elif n == 2:
            return 0
        else:
            T.assume(m > 0)
)"),
                 {19, 24, 26, 27});
}

TEST_CASE("printed names are valid and distinct") {
  Function function = parseFunction(kernel("pass"));
  Stmt body = noOp();
  std::vector<Var> loops;
  for (const char* name : {"i", "i", "i_1", "i", "T", "for", "C.rf", "2x", "", "größe", "a→b", "n"})
    loops.emplace_back(name, kInt32);
  Expr sum = function.params[2].var;
  for (const Var& loop : loops) sum = sum + loop;
  body = Evaluate{sum};
  for (const Var& loop : loops) body = loopOver(loop, intImm(2), body);
  function.body = sequence({body, cloneFresh(body)});
  checkRoundTrip(function);
}

TEST_CASE("the oldest dialect is read and written") {
  Module module = read(R"(
@tvm.script.ir_module
class Module:
    @T.prim_func
    def main(A: T.Buffer[(8,), "int32"], b: T.handle) -> None:
        n = T.var("int32")
        B = T.match_buffer(b, [n], dtype="float32")
        T.preflattened_buffer(A, [8], dtype="int32", data=A.data)
        C = T.allocate([8], "int32", "global")
        for i in T.serial(0, 8):
            C[i] = A[i] / 2
            B[i] = T.exp(T.cast(C[i], "float32"), dtype="float32")
)");
  CHECK(module.dialect.release == 10);
  std::string text = printModule(module);
  CHECK(text.find("C[i] = T.Div(A[i], 2)") != std::string::npos);
  CHECK(text.find(R"(T.exp(T.cast(C[i], "float32"), dtype="float32"))") != std::string::npos);
  CHECK(printModule(read(text)) == text);
  CHECK(parseDialect("v0.26.1").release == 26);
  CHECK(outcomeOf([] { parseDialect("26"); }) == "unknown-dialect");
}

TEST_CASE("equality ignores names and nothing else") {
  const std::string loop = "for i, j in T.grid(4, 4):\n    N[i, j] = n";
  Function function = parseFunction(kernel(loop));
  CHECK(structurallyEqual(function, parseFunction(kernel("for j, i in T.grid(4, 4):\n    N[j, i] = n"))));
  CHECK(firstDifference(function, parseFunction(kernel(replaced(loop, "[i, j]", "[j, i]")))) ==
        "`N[i, j] = n` differs from `N[j, i] = n`");
  CHECK(!structurallyEqual(function, parseFunction(kernel(loop + "\nA[0] = 0"))));
  CHECK(!structurallyEqual(function, parseFunction(replaced(kernel(loop), "(16,)", "(17,)"))));
  CHECK(structurallyEqual(function.body, cloneFresh(function.body)));
  CHECK(!structurallyEqual(function.body, parseFunction(kernel(loop)).body));
}

TEST_CASE("the verifier refuses what a faulty rewrite would make") {
  Function function = parseFunction(kernel("for i in range(4):\n    N[i, 0] = i"));
  const Stmt loop = function.body;
  const Store store = loop.to<For>().body.to<Store>();
  auto outcome = [&](Stmt body) {
    function.body = std::move(body);
    return outcomeOf([&] { verifyWellFormed(function); });
  };
  CHECK(outcome(sequence({loop, cloneFresh(loop)})) == "accepted");
  CHECK(outcome(sequence({loop, loop})) == "declared-twice");
  CHECK(outcome(sequence({loop, store})) == "undefined-name");
  CHECK(outcome(Store{store.buffer, {intImm(0)}, intImm(0)}) == "wrong-rank");
  CHECK(outcome(Store{store.buffer, {intImm(0), intImm(0)}, floatImm(0)}) == "wrong-type");
  CHECK(outcome(Evaluate{call(Op::Add, kInt32, {intImm(0), intImm(0, kInt64)})}) == "wrong-type");
  CHECK(outcome(Evaluate{shuffle({broadcast(intImm(0), 4)}, {4})}) == "wrong-type");
}

}  // namespace
}  // namespace tirc::test
