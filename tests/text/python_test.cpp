#include "reading.h"
#include "support/catch.h"
#include "tirc/ir/text/printer.h"

namespace tirc::test {
namespace {

/// Runs a script and gives `str` of its last line.
std::string resultOf(std::string script) {
  script.insert(script.rfind('\n') + 1, "result = ");
  python::Tree tree = python::parse(sourceOf(script));
  python::Evaluator evaluator;
  evaluator.run(tree);
  return evaluator.global("result")->str();
}

using Table = std::vector<std::pair<std::string, std::string>>;

TEST_CASE("Python evaluates as it does in Python") {
  const Table cases = {
      {"-7 // 2, -7 % 4, 7 / 2, 2 ** 10, -2 ** 2, 2 ** -1", "(-4, 1, 3.5, 1024, -4, 0.5)"},
      {"1 << 4 | 3 & ~1 ^ 8, 0x1F + 0b11 + 0o7 + 1_000, 1e3, .5", "(26, 1041, 1000.0, 0.5)"},
      {"-9223372036854775808", "-9223372036854775808"},
      {"1 < 2 <= 2, 3 > 4 < 1 // 0, 1 == 1.0, not 0, 0 or 'a', 1 and []",
       "(True, False, True, True, 'a', [])"},
      {"2 in [1, 2], 'a' not in 'abc', None is None, 1 if [] else 2", "(True, False, True, 2)"},
      {"a, *b, (c, d) = 1, 2, 3, [4, 5]\na, b, c, d", "(1, [2, 3], 4, 5)"},
      {"a = list(range(6))\na[1:-1], a[::-2], a[-1], a[4:99], 'abc'[1:]",
       "([1, 2, 3, 4], [5, 3, 1], 5, [4, 5], 'bc')"},
      {"[i * j for i in range(3) if i for j in (1, 10)]", "[1, 10, 2, 20]"},
      {"{k: v for k, v in zip('ab', [1, 2])}, [{1: i} for i in [2]]", "({'a': 1, 'b': 2}, [{1: 2}])"},
      {"a = [3]\nb = a\nb += [1]\na.append(2)\nsorted(b), a.pop(0), a", "([1, 2, 3], 3, [1, 2])"},
      {"[0] * 2 + [1], 'ab' * 2, sum(i for i in range(5)), max([1, 5, 2]), min(4, 2)",
       "([0, 0, 1], 'abab', 10, 5, 2)"},
      {"def f(a, b=2, *c, d=4, **e):\n  return a, b, c, d, e\nf(1), f(*[1, 3, 5], z=0, **{'d': 6})",
       "((1, 2, (), 4, {}), (1, 3, (5,), 6, {'z': 0}))"},
      {"def f(n):\n  return lambda m: n + m\nf(1)(2), list(map(f(10), [1, 2]))", "(3, [11, 12])"},
      {"n = 0\nwhile True:\n  n += 1\n  if n < 3: continue\n  elif n == 5: break\nn", "5"},
      {"i = 3\nf'a{i + 1}_{i:02d}{{}}' 'z', 'b%d%s' % (i, 'c'), '{}{k}'.format(1, k=2)",
       "('a4_03{}z', 'b3c', '12')"},
      {"'\\x41\\u00e9\\101\\q', r'\\n', '-'.join('a,b'.split(','))", "('AéA\\q', '\\n', 'a-b')"},
      {"import math\nfrom math import sqrt as root\nmath.ceil(7 / 2), root(16), math.prod([2, 3]), int(2.9)",
       "(4, 4.0, 6, 2)"},
      {"list(enumerate(reversed('ab'), 1)), divmod(7, 2), len({'a': 1})",
       "([(1, 'b'), (2, 'a')], (3, 1), 1)"},
      {"match = 2\nmatch + 1", "3"},
  };
  for (const auto& [script, wanted] : cases) CHECK(resultOf(script) == wanted);
}

TEST_CASE("faults in Python are refused by their cause") {
  const Table cases = {
      {"1 +", "syntax"},
      {"(1, 2]", "syntax"},
      {"'abc", "syntax"},
      {"f'{1'", "syntax"},
      {"1 = 2\n0", "syntax"},
      {"“a”", "syntax"},
      {"if 1:\n    a = 1\n  b = 2\n0", "syntax"},
      {"1 // 0", "division-by-zero"},
      {"[1][1]", "bad-index"},
      {"{}['a']", "bad-index"},
      {"a, b = 1, 2, 3\n0", "bad-unpacking"},
      {"assert 1 > 2, 'no'\n0", "assertion-failed"},
      {"1 + 'a'", "wrong-type"},
      {"(lambda a: a)(1, 2)", "bad-argument"},
      {"nothing", "undefined-name"},
      {"import os\nos.getcwd()", "cannot-evaluate"},
      {"try:\n  pass\nfinally:\n  pass\n0", "cannot-evaluate"},
  };
  for (const auto& row : cases) {
    INFO(row.first);
    CHECK(outcomeOf([&] { resultOf(row.first); }) == row.second);
  }
}

TEST_CASE("no script can hang or overflow the stack") {
  const std::vector<std::string> scripts = {
      repeated("(", 100'000) + "1" + repeated(")", 100'000),
      repeated("[", 100'000),
      repeated("-", 100'000) + "1",
      repeated("not ", 100'000) + "1",
      "1" + repeated(" + 1", 100'000),
      "a" + repeated(".a", 100'000),
      "if 0: pass\n" + repeated("elif 0: pass\n", 100'000) + "0",
      "def f(): return f()\nf()",
      "while True: pass\n0",
      "list(range(10 ** 12))",
      "[0] * 10 ** 12",
      "2 ** 64",
      "s = 'a'\nwhile True: s += s\n0",
      "a = []\nwhile True: a = [a]\n0",
      "a = []\na.append(a)\nstr(a)",
      "a = [0]\nfor i in range(99): a = [a, a]\na == a",
      "a = T.undef()\nfor i in range(99): a = a + a\n0",
      "a = T.undef()\nfor i in range(99999): a = a + 1\n0",
      "T.Broadcast(1, 10 ** 9)",
      std::string(python::kMaxFileBytes, ' ') + "0",
  };
  for (const std::string& script : scripts) {
    INFO(script.substr(0, 60));
    CHECK(outcomeOf([&] { resultOf(script); }) == "too-large");
  }
}

TEST_CASE("a list or dict that holds itself ends with the evaluator") {
  for (const char* script :
       {"a = [held]\na.append(a)", "a = [held]\na += [a]", "a = {0: held}\na[1] = [a]"}) {
    python::Value held = python::makeList({});
    {
      python::Tree tree = python::parse(std::make_shared<SourceFile>("test", script));
      python::Evaluator evaluator;
      evaluator.setGlobal("held", held);
      evaluator.run(tree);
    }
    CHECK(std::get<std::shared_ptr<python::Sequence>>(held.data).use_count() == 1);
  }
}

TEST_CASE("a function becomes an index map") {
  python::Tree tree =
      python::parse(sourceOf("tiled = lambda *lead, c: [*lead, c // 4, IndexMap.AXIS_SEPARATOR, c % 4]\n"
                             "paired = tvm.tirx.IndexMap.from_func(lambda i, j: i * 8 + j, "
                             "inverse_index_map=lambda k: (k // 8, k % 8))"));
  python::Evaluator evaluator;
  evaluator.run(tree);
  IndexMap tiled = evaluator.toIndexMap(*evaluator.global("tiled"), {kInt32, kInt32, kInt64});
  CHECK(toText(tiled.outputs) == "lead_0, lead_1, c // 4, c % 4");
  CHECK(tiled.outputs.back().type() == kInt64);
  CHECK(tiled.separators == std::vector{3});
  CHECK(python::parameterCount(*evaluator.global("paired")) == 2U);
  CHECK(toText(evaluator.toIndexMap(*evaluator.global("paired"), {kInt32, kInt32}).inverse->outputs) ==
        "k // 8, k % 8");
  CHECK(outcomeOf([&] { evaluator.toIndexMap(*evaluator.global("paired"), {kInt32}); }) == "bad-argument");
}

}  // namespace
}  // namespace tirc::test
