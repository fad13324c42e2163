#include "tirc/compiler/verify.h"

#include <string>

#include "support/catch.h"

namespace tirc {
namespace {

/// The code with which `candidate` is refused as a compilation of `original`, or "ok".
std::string verdict(const std::string& original, const std::string& candidate,
                    const std::string& target = "interp") {
  try {
    verify(parseFunction(original), Executable(parseFunction(candidate), {target}), {}, {.effort = 400'000});
    return "ok";
  } catch (const Error& refusal) {
    return refusal.diagnostic().code;
  }
}

struct Products {
  std::string type = "float32";
  int rows = 3;
  int terms = 100;
  std::string k = "step";
  std::string condition = "True";
  std::string init = "True";

  std::string text() const {
    return fmt::format(R"(
@T.prim_func
def main(A: T.Buffer(({1}, {2}), "{0}"), B: T.Buffer(({1}, {2}), "{0}"), C: T.Buffer(({1}, {1}), "{0}")):
    for i, j in T.grid({1}, {1}):
        if {5}:
            C[i, j] = T.{0}(0)
        for step in range({2}):
            k = {3}
            if {4}:
                C[i, j] = C[i, j] + A[i, k] * B[j, k]
)",
                       type, rows, terms, k, condition, init);
  }
};

std::string map(const std::string& value, const std::string& after = "") {
  return fmt::format(R"(
@T.prim_func
def main(A: T.Buffer((2000,)), B: T.Buffer((2000,)), C: T.Buffer((2000,))):
    for i in range(2000):
        a = A[i]
        b = B[i]
        C[i] = {}
    {}
)",
                     value, after);
}

TEST_CASE("a sum may be reordered, but may not lose a term") {
  const Products original =
      GENERATE(Products{}, Products{.rows = 1, .terms = 100'000}, Products{"float64"},
               Products{"float16", 3, 1000}, Products{"bfloat16", 3, 200}, Products{"int8"});
  CAPTURE(original.type, original.terms);
  Products changed = original;
  changed.k = fmt::format("{} - step", original.terms - 1);
  CHECK(verdict(original.text(), changed.text()) == "ok");
  changed.condition = "k != 57";
  CHECK(verdict(original.text(), changed.text()) == "wrong-value");
}

TEST_CASE("a sample holds the edges and the elements that were never written") {
  const Products original{.rows = 300};
  const auto verdictWith = [&](const std::string& condition, const std::string& init) {
    return verdict(original.text(), Products{.rows = 300, .condition = condition, .init = init}.text(),
                   "host");
  };
  CHECK(verdictWith("True", "True") == "ok");
  CHECK(verdictWith("i < 299 or j > 0 or k > 0", "True") == "wrong-value");
  CHECK(verdictWith("True", "j < 299") == "wrong-value");
  CHECK(verdictWith("i != 123 or j != 77", "i != 123 or j != 77") == "wrong-value");
}

TEST_CASE("only the freedoms of floats are tolerated") {
  const std::string fused =
      R"(T.Cast("float32", T.Cast("float64", a) * T.Cast("float64", b) - T.float64(1)))";
  CHECK(verdict(map("a * b - T.float32(1)"), map(fused)) == "ok");
  CHECK(verdict(map("T.floor(T.exp(a) * T.float32(1e5))"),
                map("T.floor(T.exp(a) * T.float32(1.0000002) * T.float32(1e5))")) == "ok");
  CHECK(verdict(map("T.exp(a)"), map("T.exp(a) * T.float32(1.0000002)")) == "ok");
  CHECK(verdict(map("T.exp(a)"), map("T.exp(a) * T.float32(1.000002)")) == "wrong-value");
  CHECK(verdict(map("a / b"), map("a * (T.float32(1) / b)")) == "wrong-value");
  CHECK(verdict(map("(a + b) + b"), map("a + (b + b)")) == "wrong-value");
}

TEST_CASE("a term that is lost early in a chain of stages shows at its end") {
  const auto normalise = [](int meanTerms, int varianceTerms) {
    return fmt::format(R"(
@T.prim_func
def main(X: T.Buffer((300, 768)), Y: T.Buffer((300, 768))):
    Mean = T.alloc_buffer((300,))
    Variance = T.alloc_buffer((300,))
    for i in range(300):
        Mean[i] = T.float32(0)
        Variance[i] = T.float32(0)
    for k, i in T.grid({}, 300):
        Mean[i] += X[i, k] / T.float32(768)
    for i, k in T.grid(300, {}):
        Variance[i] += (X[i, k] - Mean[i]) * (X[i, k] - Mean[i])
    for i, j in T.grid(300, 768):
        Y[i, j] = T.tanh((X[i, j] - Mean[i]) * T.rsqrt(Variance[i] / T.float32(768)))
)",
                       meanTerms, varianceTerms);
  };
  CHECK(verdict(normalise(768, 768), normalise(768, 768), "host") == "ok");
  CHECK(verdict(normalise(768, 768), normalise(767, 768), "host") == "wrong-value");
  CHECK(verdict(normalise(768, 768), normalise(768, 767), "host") == "wrong-value");
}

TEST_CASE("a sample follows a recurrence and an index that is read from memory") {
  const auto scan = [](int step) {
    return fmt::format(R"(
@T.prim_func
def main(J: T.Buffer((500, 500), "int32"), Y: T.Buffer((500, 500), "int32")):
    S = T.alloc_buffer((500, 500), "int32")
    Where = T.alloc_buffer((500, 500), "int32")
    for i, j in T.grid(500, 500):
        S[i, j] = T.if_then_else(j > 0, S[i, j - 1], 0) + T.if_then_else(j == 9, {}, i)
        Where[i, j] = J[i, j]
    for i, j in T.grid(500, 500):
        Y[i, j] = S[i, Where[i, j]]
)",
                       step);
  };
  CHECK(verdict(scan(1), scan(1), "host") == "ok");
  CHECK(verdict(scan(1), scan(2), "host") == "wrong-value");
}

TEST_CASE("a float64 product may fuse, though its error is below a float64's precision") {
  const std::string kernel = R"(
@T.prim_func
def main(A: T.Buffer((500,), "float64"), B: T.Buffer((500,), "float64")):
    for i in range(500):
        B[i] = A[i] * A[499 - i] + A[i]
)";
  CHECK(verdict(kernel, kernel, "host") == "ok");
}

TEST_CASE("an input may not be overwritten") {
  CHECK(verdict(map("a"), map("a", "B[5] = T.float32(0)")) == "wrong-value");
}

}  // namespace
}  // namespace tirc
