#include "tirc/compiler/verify.h"

#include <string>

#include "support/catch.h"

namespace tirc {
namespace {

/// The code with which `candidate` is refused as a compilation of `original`, or "ok".
std::string verdict(const std::string& original, const std::string& candidate, const std::string& target = "interp") {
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
)", type, rows, terms, k, condition, init);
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
)", value, after);
}

TEST_CASE("a sum may be reordered, but may not lose a term") {
  const Products original = GENERATE(Products{}, Products{.rows = 1, .terms = 100'000}, Products{"float64"}, Products{"float16", 3, 1000}, Products{"bfloat16", 3, 200}, Products{"int8"});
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
    return verdict(original.text(), Products{.rows = 300, .condition = condition, .init = init}.text(), "host");
  };
  CHECK(verdictWith("True", "True") == "ok");
  CHECK(verdictWith("i < 299 or j > 0 or k > 0", "True") == "wrong-value");
  CHECK(verdictWith("True", "j < 299") == "wrong-value");
  CHECK(verdictWith("i != 123 or j != 77", "i != 123 or j != 77") == "wrong-value");
}

TEST_CASE("only the freedoms of floats are tolerated") {
  const std::string fused = R"(T.Cast("float32", T.Cast("float64", a) * T.Cast("float64", b) - T.float64(1)))";
  CHECK(verdict(map("a * b - T.float32(1)"), map(fused)) == "ok");
  CHECK(verdict(map("T.floor(T.exp(a) * T.float32(1e5))"), map("T.floor(T.exp(a) * T.float32(1.0000002) * T.float32(1e5))")) == "ok");
  CHECK(verdict(map("T.exp(a)"), map("T.exp(a) * T.float32(1.0000002)")) == "ok");
  CHECK(verdict(map("T.exp(a)"), map("T.exp(a) * T.float32(1.000002)")) == "wrong-value");
  CHECK(verdict(map("a / b"), map("a * (T.float32(1) / b)")) == "wrong-value");
  CHECK(verdict(map("(a + b) + b"), map("a + (b + b)")) == "wrong-value");
}

TEST_CASE("an input may not be overwritten") { CHECK(verdict(map("a"), map("a", "B[5] = T.float32(0)")) == "wrong-value"); }

}  // namespace
}  // namespace tirc
