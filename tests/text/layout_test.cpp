#include "tirc/ir/layout.h"

#include "reading.h"
#include "support/catch.h"
#include "tirc/ir/text/printer.h"

namespace tirc::test {
namespace {

std::vector<Expr> constants(std::initializer_list<int> values) {
  std::vector<Expr> result;
  for (int value : values) result.push_back(intImm(value));
  return result;
}

TEST_CASE("a layout answers questions about its axes") {
  Layout layout("NCHW16c");
  CHECK(layout.rank() == 5);
  CHECK(layout.primalRank() == 4);
  CHECK(layout[-1] == LayoutAxis('C').dual());
  CHECK(layout[1].isPrimal());
  CHECK(layout.indexOf('c') == 4U);
  CHECK(layout.factorOf('C') == 16);
  CHECK(!layout.factorOf('H'));
  CHECK(!layout.contains('D'));
  CHECK(layout.subLayout(2, 9).name() == "HW16c");
  CHECK(!layout.subLayout(6, 1).isDefined());
  CHECK(Layout("NCHW").split('C', 4, 16) == layout);
  CHECK(Layout("CW").expandPrimal(layout).name() == "NHCW");
  CHECK(Layout("__undef__") == Layout());
  CHECK(Layout("").isDefined());
  CHECK(outcomeOf([&] { layout[5]; }) == "bad-index");
  CHECK(outcomeOf([&] { layout.split('C', 0, 2); }) == "bad-layout");
}

TEST_CASE("malformed layouts are refused") {
  for (const char* text :
       {"NCHWc->NCHW", "NC4H->NCH", "NN->N", "N4c->N", "NC0c->NC", "NC16->NC", "N C->NC",
        "NC99999999999c->NC", "NCHW->NCH", "__undef__->N", "NCHW", "nhwc-8x-2d", "nhwc-2d", "nn-4n-1d"}) {
    INFO(text);
    CHECK(outcomeOf([&] { indexMapFromString(text); }) == "bad-layout");
  }
}

TEST_CASE("a layout pair converts indices and shapes both ways") {
  BijectiveLayout pair(Layout("NCHW"), Layout("NCHW16c"));
  CHECK(toText(pair.forwardShape(constants({1, 35, 8, 8}))) == "1, 3, 8, 8, 16");
  CHECK(toText(pair.backwardShape(constants({1, 3, 8, 8, 16}))) == "1, 48, 8, 8");
  CHECK(toText(pair.forwardIndex(constants({0, 18, 6, 7}))) == "0, 1, 6, 7, 2");
  Var n("n", kInt64);
  CHECK(toText(pair.forwardShape({n, n, n, n})) == "n, (n + 15) // 16, n, n, 16");
  CHECK(outcomeOf([&] { pair.backwardShape(constants({1, 3, 8, 8, 4})); }) == "bad-shape");
  CHECK(outcomeOf([&] { pair.forwardIndex({n}); }) == "wrong-rank");

  BijectiveLayout blocked(Layout("C6cH"), Layout("H4cC2h"));
  for (int element = 0; element < 4 * 6 * 4; ++element) {
    std::vector<Expr> index = constants({element / 24, element / 4 % 6, element % 4});
    CHECK(equal(blocked.backwardIndex(blocked.forwardIndex(index)), index));
    CHECK(equal(blocked.indexMap().apply(index), blocked.forwardIndex(index)));
  }
}

TEST_CASE("a Hexagon layout's name gives its map") {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"nhwc-8h2w32c2w-2d", "n, h, w, c -> n, h // 8, w // 4, c // 32 ; h % 8, w % 4 // 2, c % 32, w % 2"},
      {"nhwc-8h8w32c-1d", "n, h, w, c -> n, h // 8, w // 8, c // 32, h % 8, w % 8, c % 32"},
      {"nchw-32c8h4w-2d", "n, c, h, w -> n, c // 32, h // 8, w // 4 ; c % 32, h % 8, w % 4"},
      {"ncw-32c64w-2d", "n, c, w -> n, c // 32, w // 64 ; c % 32, w % 64"},
      {"n11c-1024c-2d", "n, h, w, c -> n, h, w, c // 1024 ; c % 1024"},
      {"nc11-1024c-2d", "n, c, h, w -> n, c // 1024 ; c % 1024, h, w"},
      {"nc11-2048c-2d", "n, c, h, w -> n, c // 2048 ; h, w, c % 2048"},
      {"nc-2048-2d", "n, c -> n, c // 2048 ; c % 2048"},
      {"iohw-16i32o2i-1d", "h, w, i, o -> i // 32, o // 32, h, w, i % 32 // 2, o % 32, i % 2"},
      {"ohwi32o-1d", "h, w, i, o -> o // 32, h, w, i, o % 32"},
  };
  for (const auto& [name, wanted] : cases) {
    IndexMap map = indexMapFromString(name);
    std::string text = toText({map.inputs.begin(), map.inputs.end()});
    for (size_t axis = 0; axis < map.outputs.size(); ++axis) {
      text += axis == 0 ? " -> " : map.separators == std::vector{static_cast<int>(axis)} ? " ; " : ", ";
      text += toText(map.outputs[axis]);
    }
    CHECK(text == wanted);
  }
}

}  // namespace
}  // namespace tirc::test
