#include <array>

#include "reading.h"
#include "support/catch.h"
#include "tirc/ir/equality.h"
#include "tirc/ir/text/printer.h"

namespace tirc::test {
namespace {

const std::string kClean = R"(@T.prim_func
def main(A: T.Buffer((8, 4), "float32"), B: T.Buffer((8,), "float32")):
    for i, k in T.grid(8, 4):
        with T.block("B"):
            vi, vk = T.axis.remap("SR", [i, k])
            with T.init():
                B[vi] = T.float32(0)
            B[vi] = B[vi] + A[vi, vk]
)";

const std::string kSchedule = R"(
TILE = 4  # Kept.
UNUSED = 1

def tile(sch, loop):
    return sch.split(loop, [None, TILE])

def schedule(sch):
    # Kept too.
    tile(sch, sch.get_loops("B")[0])
)";

const std::string kOtherCode = R"py(
import argparse, numpy as np
from typing import *
try:
    import pytest
except ImportError as missing:
    pytest = None
data = np.random.rand(8, 4).astype("float32")[..., ::2] @ np.eye(2)
names = {f"{x!r:>{width}}" for x in (b"a", 1j)}

@pytest.mark.parametrize("n", [1, 2])
def test_sum(n: int, /, *, rest=None) -> "None":
    with open("a") as a, open("b") as b:
        if (line := a.read()): del line
    match n:
        case [1, *_]: raise ValueError(n) from None
    yield from (lambda: 0)()

class Helper(Base, metaclass=Meta):
    async def run(self): await self.other()

if __name__ == "__main__":
    while True: pass
)py";

TEST_CASE("a kernel reads the same however it was saved") {
  const std::vector<std::string> variants = {
      replaced(kClean, "\n", "\r\n"),
      replaced(kClean, "\n", "\r"),
      "\xEF\xBB\xBF" + kClean,
      replaced(kClean, "    ", "\t"),
      kClean.substr(0, kClean.size() - 1),
      replaced(kClean, "\n", "  # größe ✓\n\n  \n"),
      replaced(kClean, "vi", "строка"),
      "    " + replaced(kClean, "\n", "\n    "),
      replaced(kClean, "\"", "'"),
      "'''Sums rows.'''\n" + replaced(kClean, "    for", "    \"\"\"Of A.\n\"\"\"\n    for"),
      "from tvm.script import tir as S\n" + replaced(kClean, "T.", "S."),
      "import tvm.script.tir\n" + replaced(kClean, "T.", "tvm.script.tir."),
      "from tvm.script.tir import grid, prim_func\n" +
          replaced(replaced(kClean, "T.grid", "grid"), "T.prim", "prim"),
      "M, K = 2 ** 3, 4\ndtype = 'float32'\n" +
          replaced(replaced(kClean, "8, 4", "M, K"), "\"float32\"", "dtype"),
      replaced(replaced(kClean, " + ", " \\\n  + "), "), B:", "),\n  B:"),
      replaced(kClean, "B[vi] = B[vi] + ", "B[vi] += "),
      kOtherCode + kClean + kOtherCode,
      "def make(m):\n    " + replaced(replaced(kClean, "8", "m"), "\n", "\n    ") +
          "return main\nsum_rows = make(8)",
      "@I.ir_module\nclass Module:\n    I.module_attrs({})\n    " + replaced(kClean, "\n", "\n    "),
  };
  Function clean = parseFunction(kClean);
  for (const std::string& text : variants) {
    INFO(text);
    CHECK(firstDifference(clean, parseFunction(text)).empty());
  }
}

TEST_CASE("other input gets a message that names the cause") {
  const std::vector<std::array<std::string, 3>> cases = {
      {std::string("\xFF\xFE@\0T\0", 6), "encoding", "UTF-16"},
      {std::string("@\0T\0.\0", 6), "encoding", "UTF-16"},
      {"# gr\xF6sse\n" + kClean, "encoding", "test.tir:1:5"},
      {"", "no-function", "@T.prim_func"},
      {kClean.substr(0, 40), "syntax", "ends too early"},
      {kClean.substr(0, kClean.find("        with")), "syntax", "truncated"},
      {replaced(kClean, " = T.float", "\xC2\xA0= T.float"), "syntax", "U+00A0"},
      {"@R.function\ndef main(x: R.Tensor((2,))):\n    return x", "relax-function", "Relax"},
      {"import os\nM = int(os.getenv('M'))\n" + replaced(kClean, "8", "M"), "cannot-evaluate",
       "test.tir:2:9"},
      {replaced(kClean, "prim_func", "primfunc"), "undefined-name", "did you mean `T.prim_func`"},
      {kClean + "@I.ir_module\nclass Module:\n    size = np.ones(2)", "cannot-evaluate", "numpy.ones"},
      {kClean + kClean, "declared-twice", "two kernels"},
  };
  for (const auto& [text, code, words] : cases) {
    try {
      read(text);
      FAIL("accepted " << text);
    } catch (const Error& failure) {
      INFO(failure.diagnostic().render());
      CHECK(failure.diagnostic().code == code);
      CHECK(failure.diagnostic().render().find(words) != std::string::npos);
    }
  }
}

TEST_CASE("every prefix of a file is read or refused") {
  std::string text = kClean + kSchedule + kOtherCode;
  for (size_t size = 0; size < text.size(); ++size)
    CHECK_NOTHROW(outcomeOf([&] { read(text.substr(0, size)); }));
}

TEST_CASE("a kernel cannot nest without bound") {
  auto outcome = [](const std::string& text) { return outcomeOf([&] { printModule(read(text)); }); };
  CHECK(outcome(kernel(repeated("v: T.let = n + 1\n", 1900) + "A[v] = 0")) == "accepted");
  CHECK(outcome(kernel(repeated("v: T.let = n + 1\n", 100'000))) == "too-large");
  CHECK(outcome(kernel("for i in T.grid(*[1] * 100000):\n    pass")) == "too-large");
  CHECK(outcome("@T.macro\ndef again():\n    if 1: again()\n" + kernel("again()")) == "too-large");
}

TEST_CASE("a size that is declared outside the kernel keeps its name") {
  Function function = parseFunction("rows, unused = T.int32(), 0\n" + replaced(kClean, "8", "rows"));
  REQUIRE(symbolicSizes(function).size() == 1);
  CHECK(symbolicSizes(function)[0].name() == "rows");
}

TEST_CASE("constants can be overridden") {
  std::string text =
      "M = 2\nM = M * 4\ndtype = 'int8'\n" + replaced(replaced(kClean, "8", "M"), "\"float32\"", "dtype");
  Buffer first = read(text, {{{"M", "1 + 2"}, {"dtype", "float16"}}}).select().params[0].buffer;
  CHECK(first->shape[0].is(12));
  CHECK(first->type == kFloat16);
  CHECK(outcomeOf([&] { read(text, {{{"N", "1"}}}); }) == "unknown-constant");
  CHECK(outcomeOf([&] { read(text, {{{"M", "big"}}}); }) == "undefined-name");
  CHECK(
      read(kClean + kSchedule, {{{"TILE", "2"}}}).scheduleText.starts_with("TILE = 4  # Kept.\nTILE = 2\n"));
}

TEST_CASE("a module keeps its schedule, and says when printing loses text") {
  Module module = read(kClean + kSchedule);
  CHECK(module.scheduleText == replaced(replaced(kSchedule.substr(1), "UNUSED = 1\n", ""), "\n\n", "\n\n\n"));
  CHECK(module.losesTextInPrinting);
  Module again = read(printModule(module));
  CHECK(printModule(again) == printModule(module));
  CHECK(!again.losesTextInPrinting);
  CHECK(read("# A comment.\n" + kClean).losesTextInPrinting);
}

TEST_CASE("intrinsics and Relax functions are not kernels") {
  std::string halves = replaced(kClean, "main", "desc") + replaced(kClean, "main", "impl");
  Module module =
      read(halves + "tvm.tir.TensorIntrin.register('sum', desc, impl)\n" + replaced(kClean, "main", "rows"));
  CHECK(module.select().name == "rows");
  CHECK(read(printModule(module)).intrinsics.at(0).name == "sum");
  CHECK(read(halves).select("impl").name == "impl");
  CHECK(outcomeOf([&] { read(halves).select(); }) == "no-function");
  Module mixed = read(kClean + "@R.function\ndef model(x): return x");
  CHECK(mixed.select("main").name == "main");
  CHECK(outcomeOf([&] { mixed.select(); }) == "relax-function");
}

}  // namespace
}  // namespace tirc::test
